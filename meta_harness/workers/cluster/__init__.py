"""Runs workers on other machines.

    host (executor, replicas, link) <-> ray_driver <-> a Ray actor <-> node <-> sandboxed workers

Each node runs the local executor, so limits and faults are the same everywhere. Ray only finds the nodes and
carries one stream of bytes to each. Whatever a worker asks for is answered on the host.
"""
