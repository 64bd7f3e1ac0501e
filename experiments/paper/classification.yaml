# After section 4.1 of Lee et al. 2026. See docs/experiments.md for the command, the cost and the differences.
tasks: [symptom2disease, uspto, lawbench]
harnesses: [zero_shot, few_shot, few_shot_all, playbook]
model:
  kind: openai
  name: openai/gpt-oss-120b
  base_url: https://openrouter.ai/api/v1
  key_env: OPENROUTER_API_KEY
  max_tokens: 16000  # It reasons before it answers.
proposer: {kind: claude_code, parallel: 1}
tune: 0
iterations: 20
proposals: 2
budget: {usd: 60}
