import re
import tomllib

import pytest

from meta_harness import InputError
from meta_harness.api.exporting import export
from meta_harness.archive.files import read_folder
from meta_harness.export.dependencies import (
    libraries_of_harness,
    libraries_of_runtime,
    requirements,
    runtime_files,
)
from tests.conftest import KEY
from tests.support.lab import all_text, asking


def test_it_holds_the_harness_and_its_card_but_no_key_path_or_hidden_row(lab):
    careful = lab.harness("careful", asking("carefully"), learn="self.rows = examples", top="import numpy")
    (careful / "table.bin").write_bytes(b"\0\r\n\xff")
    sweep = lab.optimize(
        lab.task(select=3), [lab.harness("plain"), careful], "iterations=0", "controls=false"
    )
    export(sweep.path, out="out")
    out = lab.folder / "out"

    assert read_folder(out / "src/colours_harness/harness") == read_folder(careful)
    text = all_text(out)
    assert set(re.findall(r"object (\d+)", text)) == {str(number) for number in range(3000, 3006)}
    assert KEY not in text
    assert str(lab.folder) not in text
    needed = tomllib.loads((out / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {n.partition("~")[0] for n in needed} == {
        "anthropic",
        "httpx2",
        "h11",
        "numpy",
        "pillow",
        "pydantic",
        "python-dotenv",
    }
    card = (out / "README.md").read_text()
    for fact in ("| held-out | 1.000 | 12 |", "claude-haiku", sweep.candidates.source[1]):
        assert fact in card
    assert "meta-harness reproduce colours 0001-careful" in card
    assert "the folder that holds the sweep" in " ".join(card.split())


def test_exporting_runs_none_of_the_harness_and_takes_no_row_that_it_does_not_learn(lab):
    mark = lab.folder / "ran"
    top = f"import contextlib\nwith contextlib.suppress(OSError):\n    open({str(mark)!r}, 'w')"
    export(lab.evaluate(lab.task(), lab.harness("h", top=top)).path, out="out", wheel=True)
    assert not mark.exists()
    assert "object 3000" not in all_text("out")


def test_what_cannot_be_shipped_honestly_is_refused(lab, monkeypatch):
    harnesses = [
        lab.harness("good"),
        lab.harness("bad", top="1 / 0"),
        lab.harness("keyed", top=f"K = {KEY[::-1]!r}"),
    ]
    sweep = lab.folder / "sweep"
    with pytest.raises(InputError, match="0001-bad does not work"):
        lab.evaluate(lab.task(), harnesses, out=sweep)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY[::-1])
    refusals = {
        "0001-bad is invalid": {"candidate": "bad"},
        "holds the value of ANTHROPIC_API_KEY": {"candidate": "keyed"},
        "never overwritten": {"out": "harnesses"},
        "inside the sweep": {"out": sweep / "out"},
        "would hide the module json": {"name": "json"},
        "cannot be imported": {"name": "../x"},
    }
    for message, options in refusals.items():
        with pytest.raises(InputError, match=message):
            export(sweep, **{"candidate": "good", "out": "out", **options})
    (sweep / "candidates/0000-good/harness/harness.py").write_text("# edited")
    with pytest.raises(InputError, match="the source of 0000-good"):
        export(sweep, "good", out="out")
    assert not (lab.folder / "out").exists()
    assert "Give either --out" in lab.cli("export", sweep, status=2).stderr


def test_dependencies_follow_what_the_harness_can_reach():
    harness = {
        "harness.py": b"import parts.one, importlib\nfrom blocks import used\nimportlib.import_module('scipy')",
        "parts/one.py": b"from . import two",
        "parts/two.py": b"def later():\n    import pandas.api",
        "test_it.py": b"import pytest",
    }
    blocks = {"__init__.py": b"", "used.py": b"from sklearn.svm import SVC", "unused.py": b"import bm25s"}
    assert libraries_of_harness(harness, blocks) == {"importlib", "scipy", "pandas", "sklearn"}


def test_a_module_that_nothing_provides_is_never_taken_for_a_distribution():
    needed, unknown = requirements([], ["sklearn", "json", "made_up"], {"scikit-learn": "1.7.2+cpu"})
    assert [(r.compatible, r.exact) for r in needed] == [("scikit-learn~=1.7", "scikit-learn==1.7.2")]
    assert unknown == ["made_up"]


def test_the_local_models_runtime_needs_no_providers_sdk():
    files = runtime_files(["meta_harness.export.runtime.command", "meta_harness.models.local"])
    needed, _ = requirements(libraries_of_runtime(files), [], {"torch": "2.13", "transformers": "5.27"})
    assert [r.name for r in needed] == ["h11", "jinja2", "pillow", "pydantic", "torch", "transformers"]


def test_the_card_shows_the_form_of_the_input_and_the_metric_but_no_row(lab):
    rows = "".join(f"object {n},shelf {n},{('red', 'blue')[n % 2]}\n" for n in range(12))
    definition = "description: Say.\ndata: rows.csv\ninput: [thing, place]\ntarget: colour\nmetric: mcc"
    task = lab.task(files={"task.yaml": definition, "rows.csv": f"thing,place,colour\n{rows}"})
    export(lab.evaluate(task, lab.harness("red", "return 'red'")).path, out="out")

    card = (lab.folder / "out/README.md").read_text()
    assert "any other:\n\n    thing: <thing>\n    place: <place>\n\n## Scores" in card
    assert "metric:\n\n    mcc\n\n| Split" in card
    assert "shelf" not in card
