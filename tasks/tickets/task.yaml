# The messages are model-written and model-labelled. See README.md.
name: tickets
description: >-
  A customer writes to a maker of smart home devices. Name the team that should take the ticket.
  Answer with the team's name only.
data: tickets.csv
input: text
target: team
scorer: exact
sizes: {train: 66, search: 50, select: 24}
