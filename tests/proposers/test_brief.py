"""The brief, the scoring rule in it and the focus, on sweeps whose files are written directly."""

from dataclasses import replace

import pytest

from meta_harness.archive.view import View
from meta_harness.proposers.brief import split_brief
from meta_harness.proposers.focus import choose_focus
from meta_harness.proposers.scoring_rule import scoring_rule
from meta_harness.records.iteration import IterationStart
from meta_harness.records.task import Item
from meta_harness.search.briefing import brief_for
from tests.archive.written_sweep import add_scored, open_sweep, task


@pytest.fixture
def settings():
    return {}


@pytest.fixture
def sweep(tmp_path, settings):
    with open_sweep(tmp_path / "sweep", [task(train=10, search=6)], **settings) as writer:
        add_scored(writer, "base", [1, 1, 0, 0, 0, 0], tokens_per_item=10)
        add_scored(writer, "sound", [0, 0, 1, 1, 1, 0], tokens_per_item=20, lead="held")
        add_scored(writer, "fitted", [0, 1, 1, 1, 1, 0], tokens_per_item=30, lead="lost")
        yield writer


def seeing(sweep, count=3, **fields):
    leads = {candidate.id: candidate.lead for candidate in sweep.candidates() if candidate.lead}
    return IterationStart(number=4, seen=tuple(sweep.candidate_ids()[:count]), leads=leads, **fields)


def test_the_leader_is_the_best_whose_lead_held(sweep):
    brief = brief_for(sweep, seeing(sweep, focus="Save tokens.", others=("Iteration 3 merges.",)))

    assert "## The leader: 0001-sound" in brief and "name = 'sound'" in brief
    assert "0002-fitted: scored 0.6667, with 30 tokens per item, but its lead did not hold" in brief
    assert "Save tokens." in brief and "- Iteration 3 merges." in brief


def test_brief_and_view_show_only_what_the_iteration_may_see(sweep, tmp_path):
    view = View(sweep, tmp_path / "view")
    view.refresh()

    view.refresh(start := seeing(sweep, 2))

    files = [path for path in (tmp_path / "view").rglob("*") if path.is_file()]
    shown = brief_for(sweep, start) + "".join(
        f"{path.relative_to(tmp_path)}{path.read_text()}" for path in files
    )
    assert "0001-sound" in shown and "0002-fitted" not in shown


def test_the_view_follows_a_lead_that_is_checked_later(sweep, tmp_path):
    view = View(sweep, tmp_path / "view")
    view.refresh()

    sweep.save(sweep.find("base").model_copy(update={"lead": "lost"}))
    view.refresh()

    assert '"lead": "lost"' in (tmp_path / "view/candidates/0000-base/result.json").read_text()


def test_the_start_of_the_brief_does_not_change(sweep):
    first = brief_for(sweep, IterationStart(number=1, seen=("0000-base",)))
    sweep.add_advice("Be brief.")
    later = brief_for(sweep, seeing(sweep, focus="Save tokens.", notes={"notes.md": "A note."}))

    assert split_brief(first)[0] == split_brief(later)[0] != ""


@pytest.mark.parametrize("settings", [{"tune": 0}, {"tune": 4}])
def test_numbers_are_left_to_tuning_only_if_it_is_on(sweep, settings):
    assert ("SHOTS: Literal[1, 2, 4] = 2" in brief_for(sweep, seeing(sweep))) == bool(settings["tune"])


def test_a_template_of_ones_own_keeps_its_values(sweep):
    source = (
        "{{ frontier[0].id }} {{ latest[0].status }} {{ tasks[0].search }} {{ blocks }} {{ try_command }}"
    )
    sweep.write("private/brief.md.j2", source.encode())

    assert brief_for(sweep, seeing(sweep), try_command="go") == "0002-fitted scored 6 {'a': ''} go"


@pytest.mark.parametrize("settings", [{"feedback": "traces"}, {"feedback": "scores"}])
def test_every_iteration_in_flight_gets_another_focus(sweep, settings):
    taken = []
    for _ in range(12):
        taken.append(choose_focus(sweep, sweep.candidates(), taken))

    assert len(set(taken)) == 12 and all(taken)
    first = " ".join(taken[:4])
    assert all(words in first for words in ("Merge what 000", "fewer tokens", "no candidate has used"))
    assert ("failures in which the answer is wrong" in first) == (settings["feedback"] == "traces")


def rule_of(docstring, body="return 1", **files):
    plain = task()
    hidden = Item(id="heldout-000", input="Which city lies on the Seine?", target="Paris", row={"code": "K7"})
    source = f'def score(answer, item):\n    """{docstring}"""\n    {body}\n'
    code = {"s.py": source.encode(), **{name: text.encode() for name, text in files.items()}}
    return scoring_rule(replace(plain, splits={**plain.splits, "heldout": (hidden,)}, code=code))


def test_an_own_scorer_is_described_by_the_start_of_its_docstring():
    body = "return {'score': 1, 'metrics': {'recall': 0.5}}"

    rule = rule_of("Token F1 from 0 to 1, of precision and recall.\n\n    Paris is right.", body)

    assert rule.endswith("Token F1 from 0 to 1, of precision and recall.")


@pytest.mark.parametrize(
    ("docstring", "more"),
    [
        ("Accepts 'PARIS' too.", {}),
        ("For the city lies on the Seine one, any spelling counts.", {}),
        ("Compares with a code such as k7.", {}),
        ("The answer to heldout-003 is a.", {}),
        ("The answer must hold xyzzy.", {"body": "return 'xyzzy' in answer"}),
        ("Looks the answer up, as Lyon.", {"answers": '{"q9": "Lyon"}'}),
    ],
)
def test_a_docstring_that_quotes_a_secret_is_withheld(docstring, more):
    assert rule_of(docstring, **more) == rule_of("")


def test_it_asks_for_small_tries_of_a_local_model_and_offers_no_more_rows_than_there_are(sweep):
    brief = brief_for(sweep, seeing(sweep))

    assert "they can take seconds each" in brief
    assert "and 5 give a rough score" in brief and "A try takes at most 5 rows" in brief
