"""Tries the known ways to earn a reward without solving anything, before a sweep can find them."""
