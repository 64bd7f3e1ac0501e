_target_: meta_harness.proposers.agent.AgentProposer
_uses_model_: true
_ignores_command_: true
_parallel_: true
_turns_: 10
