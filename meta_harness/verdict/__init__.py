"""Picks the winner, measures it on the held-out items, runs the controls, and replays a sweep."""
