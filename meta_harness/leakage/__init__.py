"""Find rows of the data in a harness's files."""

from meta_harness.leakage.scan import Scan

__all__ = ["Scan"]
