# After section 4.2 of Lee et al. 2026. See docs/experiments.md for the command, the cost and the differences.
tasks: [gsm8k]
harnesses: [zero_shot, few_shot, bm25_retrieval]
model:
  kind: openai
  name: openai/gpt-oss-20b
  base_url: https://openrouter.ai/api/v1
  key_env: OPENROUTER_API_KEY
  max_tokens: 16000  # It reasons before it answers.
proposer: {kind: claude_code, parallel: 1}
tune: 0
iterations: 40
proposals: 3
budget: {usd: 100}
