_target_: meta_harness.models.azure.Azure
name: gpt-6-luna
key_env: AZURE_OPENAI_API_KEY
temperature: 0
_as_proposer_: {name: gpt-6.2-sol, max_tokens: 16000, temperature: null}
_as_judge_: {name: gpt-6.2-sol, temperature: null}
