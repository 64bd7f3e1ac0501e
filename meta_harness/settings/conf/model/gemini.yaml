_target_: meta_harness.models.openai.OpenAI
name: gemini-3.5-flash-lite
_as_proposer_: {name: gemini-4-argon, max_tokens: 16000}
_as_judge_: {name: gemini-4-hydrogen}
