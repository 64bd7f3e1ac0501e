_target_: meta_harness.proposers.agent.Agent
_uses_model_: true
