# XQuAD's English questions, by DeepMind, from Stanford's SQuAD and its crowd workers (CC BY-SA 4.0).
# Give xquad.en.json, from google-deepmind/xquad on GitHub, with --data.
name: xquad
description: >-
  Answer the question with a short phrase from the passage that holds the answer. The passages are in
  passages.jsonl, one {"text": ...} on each line.
input: question
target: answers.text
passages: context
group: title
scorer: token_f1
sizes: {train: 250, search: 125, select: 100, heldout: 400}
harnesses: [open_book]
