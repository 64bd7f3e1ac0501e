_target_: meta_harness.proposers.knobs.Knobs
_harnesses_: [tunable]
_ignores_command_: true
