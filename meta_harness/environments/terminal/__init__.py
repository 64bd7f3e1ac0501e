"""The environment of terminal tasks, which come in Harbor's format. Start at `environment.py`."""
