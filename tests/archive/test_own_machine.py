"""Other users of the machine, and its cleaning of caches, cost the user nothing."""

import os
import shutil
import stat
from pathlib import Path

from tests.support.lab import asking, harness_source


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_hidden_rows_are_for_their_owner_alone(lab):
    sweep = lab.optimize(lab.task(), lab.harness("relay"), iterations=0, controls=False).path
    lab.cli("report", sweep, "--out", "report.html")
    assert (mode(sweep / "private"), mode("report.html")) == (0o700, 0o600)

    (sweep / "private").chmod(0o755)
    lab.cli("resume", sweep)
    assert mode(sweep / "private") == 0o700


def test_drafts_outlast_the_cache(lab):
    sweep = lab.optimize(lab.task(), lab.harness("relay"), proposer="external").path
    draft = Path(lab.json("ask", sweep)["drafts"], "careful")
    draft.mkdir()
    (draft / "harness.py").write_text(harness_source(asking("carefully")))

    shutil.rmtree(os.environ["XDG_CACHE_HOME"])

    assert [candidate["score"] for candidate in lab.json("tell", sweep)] == [1]
