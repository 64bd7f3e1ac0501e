_target_: meta_harness.models.openai.OpenAI
name: gpt-6-luna
temperature: 0
_as_proposer_: {name: gpt-6.2-sol, max_tokens: 16000, temperature: null}
_as_judge_: {name: gpt-6.2-sol, temperature: null}
