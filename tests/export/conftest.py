import json
import subprocess
import sys

import pytest

WITHOUT_OPTIMIZER = (
    "import gc; gc.set_threshold(50_000)\n"  # The default spends much of an SDK's import collecting.
    "import sys; sys.path.insert(0, sys.argv.pop(1))\n"
    "sys.modules.update(dict.fromkeys(('meta_harness', 'genai_prices', 'hydra', 'nono_py', 'git')))\n"
)


@pytest.fixture
def python_with():
    """The command line of a Python that can import an export, but not the optimizer."""
    return lambda folder, code: [sys.executable, "-c", WITHOUT_OPTIMIZER + code, str(folder)]


@pytest.fixture
def using(python_with):
    """Runs code with an export's `Harness` and `HarnessError`, and returns what it left in `result`."""

    def run(exported, code):
        whole = f"from {exported.package} import *\n{code}\nimport json; print(json.dumps(result))"
        done = subprocess.run(python_with(f"{exported.folder}/src", whole), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    return run
