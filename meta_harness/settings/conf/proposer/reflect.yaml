_target_: meta_harness.proposers.reflect.proposer.Reflect
_uses_model_: true
_ignores_command_: true
_parallel_: true
_single_call_: true
