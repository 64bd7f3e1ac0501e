_target_: meta_harness.models.vertex.Vertex
name: claude-haiku-5-5
key_env: CLOUDSDK_AUTH_ACCESS_TOKEN
_as_proposer_: {name: claude-opus-5-6, max_tokens: 16000}
_as_judge_: {name: claude-sonnet-5-6}
