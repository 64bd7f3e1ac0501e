_target_: meta_harness.proposers.agent.AgentProposer
_uses_model_: true
_ignores_command_: true
_parallel_: true
# From the iterations in docs/experiments.md. Their output is doubled, because they could not count thinking.
_turns_: 4
_turn_: {input_tokens: 17000, cache_read_tokens: 11000, cache_write_tokens: 6000, output_tokens: 2400}
