"""Copies a sweep's settings, scores, costs and verdict to an experiment tracker.

A process of its own reads the archive and talks to the tracker, so a slow or broken tracker holds nothing up.
`figures.py` decides what is sent, `follower.py` is that process, and `process.py` starts and ends it. To add a
tracker, write a subclass of `Tracker`, and name it in `base.TRACKERS` and in the setting `track`.
"""

__all__ = ["process"]
