_target_: meta_harness.proposers.assistants.command.Command
_uses_model_: true
_parallel_: true
