# The settings of the recorded sweep in traces/.
tasks: [handbook]
model: {kind: local, name: HuggingFaceTB/SmolLM2-360M-Instruct}
iterations: 2
limits: {item_calls: 2, learn_calls: 50, item_seconds: 600}
winner: {max_tokens: 800}
controls: false
