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


def test_the_export_that_is_offered_next_works(lab):
    search(lab, lab.task(), careful=asking("carefully"))

    shown = lab.cli("show", "sweep").stdout

    _, *words = shown.splitlines()[-1].split()
    assert words == ["export", "sweep", "--out", "sweep-harness"]
    assert lab.json(*words)["id"] == "0001-careful"
    assert "off the frontier" not in shown


def test_a_winner_off_the_frontier_is_explained(lab):
    overfit = (
        "n = int(problem.split()[-1][:-1])\nreturn ['red', 'green', 'blue'][n % 3] if n < 7000 else 'no'"
    )
    search(lab, lab.task(select=9), honest=asking("carefully"), overfit=overfit)

    shown = lab.cli("show", "sweep").stdout

    assert "winner, off the frontier" in shown
    assert "because 0002-overfit scores at least as well on the search items" in shown
    assert "the winner scored 1.000 and 0002-overfit 0.000" in shown
