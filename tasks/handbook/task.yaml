# The handbook of an imaginary island trust. The passages, questions and answers are model-written and
# model-labelled, so no proposer can know an answer without reading its passage.
name: handbook
description: >-
  Answer the question with a short phrase from the passage that holds the answer. The passages are in
  passages.jsonl, one {"text": ...} on each line.
data: handbook.jsonl
input: question
target: answer
passages: passage
group: article
scorer: token_f1
sizes: {train: 48, search: 56, select: 32, heldout: 96}
harnesses: [open_book]
