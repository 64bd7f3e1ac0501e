"""Turns a user's overrides into settings, with Hydra's config groups."""
