"""Building blocks for harnesses. A harness imports them as `blocks`: `from blocks.retrieval import Index`."""
