_target_: meta_harness.models.local.Local
name: HuggingFaceTB/SmolLM2-135M-Instruct
max_tokens: 64
temperature: 0
price: {input: 0, output: 0}
_as_proposer_: {max_tokens: 2048}
_as_judge_: {max_tokens: 400}
