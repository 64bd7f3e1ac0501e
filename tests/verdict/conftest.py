import pytest

from meta_harness.verdict import conclusion, finalists, reserve


@pytest.fixture
def stages_already_run(monkeypatch):
    """The stages run nothing, for tests that write their scores beforehand."""

    async def already_run(*arguments):
        pass

    monkeypatch.setattr(conclusion, "run_stage", already_run)
    monkeypatch.setattr(finalists, "run_stage", already_run)
    monkeypatch.setattr(reserve, "for_heldout", lambda *arguments: None)
