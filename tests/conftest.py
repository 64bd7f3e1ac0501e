import gc
import os
import tempfile
from collections import Counter

import pytest

from tests.support.lab import Lab, knows_when_told
from tests.support.machine import require_sandbox
from tests.support.provider import Provider

KEY = "sk-test-not-a-real-key"
PROVIDER_VARIABLES = (
    *("ANTHROPIC_", "OPENAI_", "GEMINI_", "AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_", "CLOUD_ML_"),
    *("IDENTITY_", "MSI_"),
)
NO_CLOUD_LOOKUPS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_GCE_CHECK": "true",
    "GCE_METADATA_HOST": "127.0.0.1:9",
    "GCE_METADATA_IP": "127.0.0.1:9",
    "CLOUDSDK_CONFIG": os.devnull,
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
}
"""Without these, a cloud's client that finds no credentials asks a metadata address, or reads the user's own."""
SLOW_FIXTURES = {"lab", "box", "browser", "sweep", "grid", "larger", "made", "sandbox", "bubblewrap"}
"""A test that uses one of these starts sweeps, sandboxes or a browser."""

# Tests run side by side, and a pool of threads that spins while it waits for a core is many times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.update(NO_CLOUD_LOOKUPS)  # google-auth reads some of them when it is imported.
gc.set_threshold(50_000)  # As the command line does. The default spends much of each import collecting.


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run the in-process tests and a few whole sweeps")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)


def pytest_collection_finish():
    gc.freeze()  # The tests and the libraries stay to the end, so later collections need not visit them.


def is_quick(item):
    if item.get_closest_marker("quick"):
        return True
    return not item.get_closest_marker("slow") and SLOW_FIXTURES.isdisjoint(item.fixturenames)


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, homes):
    """No test sees the keys or the state of whoever runs it."""
    for name in [name for name in os.environ if name.startswith(PROVIDER_VARIABLES)]:
        monkeypatch.delenv(name)
    for name, value in NO_CLOUD_LOOKUPS.items():
        monkeypatch.setenv(name, value)
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        # pytest's own `mktemp` lists all earlier folders each time, which adds up over thousands of tests.
        monkeypatch.setenv(name, tempfile.mkdtemp(dir=homes))


def pytest_runtest_setup(item):
    """A test whose `sandbox` parameter names a back end is skipped where that one does not work."""
    if hasattr(item, "callspec") and isinstance(name := item.callspec.params.get("sandbox"), str):
        require_sandbox(name)


def pytest_terminal_summary(terminalreporter):
    """The run ends with what was skipped, and what would enable it."""
    files_by_reason = {}
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        files_by_reason.setdefault(reason, Counter())[report.nodeid.partition("::")[0]] += 1
    if files_by_reason:
        terminalreporter.section("skipped, and what would enable it")
    for reason, files in sorted(files_by_reason.items()):
        terminalreporter.line(f"{files.total()} skipped: {reason}")
        terminalreporter.line(f"    in {', '.join(sorted(files))}")


@pytest.fixture
def bubblewrap():
    require_sandbox("bubblewrap")


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request):
    return request.param


@pytest.fixture
def provider(tmp_path, monkeypatch):
    # The provider speaks plain HTTP. Each client of an SDK would still take 25 ms to load the machine's certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with Provider(knows_when_told) as running:
        yield running


@pytest.fixture
def lab(tmp_path, provider, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("meta_harness.models.meter.FIRST_PAUSE", 0.005)
    return Lab(tmp_path, provider)
