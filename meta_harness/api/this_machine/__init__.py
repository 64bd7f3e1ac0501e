"""What this machine keeps about a sweep outside its folder: paths, trust, workspaces and caches.

Start at `state.py`.
"""
