"""What is printed when a sweep has its verdict."""

from tests.support.lab import asking, drafting, harness_source, with_proposer


def search(lab, task, **drafts):
    sources = {name: harness_source(solve) for name, solve in drafts.items()}
    lab.provider.script = with_proposer(drafting(lambda iteration: sources))
    settings = {"iterations": 1, "proposals": len(drafts), "controls": False}
    return lab.optimize(task, lab.harness("relay"), out="sweep", **settings)


def test_a_count_of_one_is_in_the_singular(lab):
    crashes_on_heldout = f"assert 'object 120' not in problem\n{asking('carefully')}"

    result = search(lab, lab.task(heldout=1), careful=crashes_on_heldout).result

    assert "on 1 held-out item against" in result.summary
    assert "For 0001-careful, 1 item failed." in result.notes
