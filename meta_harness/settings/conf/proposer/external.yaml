_target_: meta_harness.proposers.external.External
_ignores_command_: true
