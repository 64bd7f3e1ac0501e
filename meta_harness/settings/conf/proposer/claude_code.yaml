_target_: meta_harness.proposers.assistants.claude_code.ClaudeCode
_uses_model_: true
_parallel_: true
