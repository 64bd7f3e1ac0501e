"""Terminal tasks: a shell for each item, and a verifier that judges the state left behind."""
