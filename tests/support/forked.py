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


class ForkedCommand:
    """A running command. Its standard input is empty."""

    def __init__(self, words):
        self._words = words
        self._folder = tempfile.TemporaryDirectory()
        self._outputs = Path(self._folder.name, "stdout"), Path(self._folder.name, "stderr")
        for path in self._outputs:
            path.touch()  # The command may be killed before it has opened them.
        self._process = _FORKS.Process(target=_child, args=(words, dict(os.environ), self._outputs))
        self._process.start()

    @property
    def is_running(self):
        return self._process.is_alive()

    def ends_within(self, seconds):
        self._process.join(seconds)
        return not self.is_running

    def finish(self, timeout=300):
        """Wait for the command, kill it if it takes longer than `timeout`, and return its status and output."""
        if not self.ends_within(timeout):
            self._process.kill()
            self._process.join()
        with self._folder:
            printed = [path.read_text() for path in self._outputs]
        return subprocess.CompletedProcess(self._words, self._process.exitcode, *printed)

    def kill(self):
        return self.finish(timeout=0)


def _child(words, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = ["meta_harness", *words]
    main()
