_target_: meta_harness.models.bedrock.Bedrock
name: global.anthropic.claude-haiku-5-5
key_env: AWS_BEARER_TOKEN_BEDROCK
_as_proposer_: {name: global.anthropic.claude-opus-5-6, max_tokens: 16000}
_as_judge_: {name: global.anthropic.claude-sonnet-5-6}
