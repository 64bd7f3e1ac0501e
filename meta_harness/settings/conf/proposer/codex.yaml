_target_: meta_harness.proposers.assistants.codex.Codex
_uses_model_: true
_model_: openai
_parallel_: true
