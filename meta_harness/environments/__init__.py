"""What a harness can act on during an item: a task's tools, or a terminal."""
