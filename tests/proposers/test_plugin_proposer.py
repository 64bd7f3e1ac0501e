"""A proposer can be added from outside the project."""

from hydra.core.config_store import ConfigStore


class Prefixer:
    """Puts a word before the leader's prompt."""

    def __init__(self, settings):
        self._word = settings.proposer.options["word"]

    def check(self, starting):
        """Any starting harness will do."""

    async def propose(self, assignment):
        leader, workspace = assignment.ranked[0], assignment.workspace
        source = (workspace.view / "candidates" / leader.id / "harness/harness.py").read_text()
        (draft := workspace.drafts / "prefixed").mkdir()
        (draft / "harness.py").write_text(source.replace("model(problem", f"model('{self._word} ' + problem"))


def test_a_plug_in_proposer_needs_one_class_and_one_config_entry(lab):
    ConfigStore.instance().store("prefixer", {"_target_": f"{__name__}.Prefixer"}, group="proposer")
    settings = ["proposer=prefixer", "proposer.options.word=carefully", "iterations=1", "controls=false"]

    sweep = lab.optimize(lab.task(), lab.harness("relay"), *settings, "winner.finalists=1")

    assert (sweep.result.winner, sweep.result.verdict) == ("0001-prefixed", "better")
    assert lab.json("reproduce", sweep.path)["reproduced"], (
        "a machine without the plug-in can check the sweep"
    )
