"""Runs untrusted code in sandboxed processes, on this machine or on a Ray cluster."""
