"""Runs the command line in a process of its own, forked from one that has done the slow imports once."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from meta_harness.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.support.warm_up"])


def run_command(words, timeout=300):
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = _FORKS.Process(target=_child, args=(words, dict(os.environ), outputs))
        process.start()
        process.join(timeout)
        process.kill()
        return subprocess.CompletedProcess(words, process.exitcode, *(path.read_text() for path in outputs))


def _child(words, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["meta_harness", *words]
    main()
