"""Takes the place of Ray's driver: each folder under RAY_TEST_NODES is a node, run as a child process."""

import json
import os
import select
import socket
import subprocess
import sys
from pathlib import Path

host, nodes = socket.socket(fileno=0), {}


def offer_new_nodes():
    for folder in sorted(set(Path(os.environ["RAY_TEST_NODES"]).iterdir()) - set(nodes)):
        env = {**os.environ, **json.loads((folder / "env.json").read_text()), "TMPDIR": str(folder)}
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [sys.executable, "-m", "meta_harness.workers.cluster.node"]
            nodes[folder] = subprocess.Popen(command, stdin=ours.fileno(), env=env)
            (folder / "pid").write_text(str(nodes[folder].pid))
            socket.send_fds(host, [json.dumps({"name": folder.name, "cores": 1}).encode()], [theirs.fileno()])


offer_new_nodes()
host.send(b"all")
while not select.select([host], [], [], 0.05)[0]:
    offer_new_nodes()
for node in nodes.values():
    node.wait()
