_target_: meta_harness.models.anthropic.Anthropic
name: claude-haiku-5-5
_as_proposer_: {name: claude-opus-5-6, max_tokens: 16000}
_as_judge_: {name: claude-sonnet-5-6}
