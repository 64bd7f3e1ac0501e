# After section 4.3 of Lee et al. 2026. See docs/experiments.md for the command, the cost and the differences.
tasks: [terminal]  # Give Terminal-Bench 2's 89 task folders with --data.
harnesses: [react, terminal_agent]
splits: {train: 4, search: 45, select: 0, heldout: 40}
model: {kind: anthropic, name: claude-haiku-5-5, max_tokens: 16000}
proposer: {kind: claude_code, parallel: 1}
tune: 0
iterations: 10
proposals: 1
harbor: {environment: docker, variables: [HOME]}
limits: {item_seconds: 1800, item_calls: 200, item_steps: 400}
budget: {usd: 130}
