# The settings that the three arms of the comparison with GEPA share. The plan is in docs/experiments.md.
tasks: [xquad]
harnesses: [open_book]
model: {kind: local, name: HuggingFaceTB/SmolLM2-360M-Instruct}
splits: {train: 200, search: 50, select: 50, heldout: 300}
iterations: 5
proposals: 2
limits: {item_calls: 2, learn_calls: 50, item_seconds: 600}
winner: {max_tokens: 800}
controls: false
