"""`meta-harness mcp`: a sweep as a proposer sees it, for a coding assistant."""
