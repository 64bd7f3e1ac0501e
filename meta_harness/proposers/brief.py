"""The brief, and the other prompts that are written from templates."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import SandboxedEnvironment

from meta_harness.archive.editable import assistant_of, editable_patterns
from meta_harness.archive.item_table import one_line
from meta_harness.archive.reader import Archive
from meta_harness.environments.registry import describe_environment, environment_class
from meta_harness.evaluation import plan
from meta_harness.gateway.availability import mentions_sdk
from meta_harness.models.anthropic import SAMPLING
from meta_harness.models.prices import Prices
from meta_harness.models.services import wire_formats
from meta_harness.proposers.base import MOST_TRIED
from meta_harness.proposers.digest.samples import is_small_open_book, passages_text, train_rows
from meta_harness.proposers.digest.source import block_outlines, block_summaries
from meta_harness.proposers.scoring_rule import scoring_rule
from meta_harness.proposers.tries import rows_to_try
from meta_harness.records.calls import Usage, dollars
from meta_harness.records.candidate import cost_in_words
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.plain import listed
from meta_harness.records.settings import FURTHER, Settings
from meta_harness.scorers.registry import uses_judge

LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "bm25s")
VALUES = {
    *("iteration", "iterations", "proposals", "feedback", "race", "limits", "model", "max_tokens", "sign"),
    *("tasks", "conditions", "frontier", "latest", "earlier", "advice", "libraries", "blocks"),
    *("uses_sdk", "embedding", "own_python", "models", "swaps", "cost_unit", "goal", "margin", "baseline"),
    *("workspace", "try_command", "commands", "tuning", "checks_leads", "ignored", "outlines"),
    *("focus", "others", "leader", "ideas", "notes", "scripts", "assistants", "editable", "is_local"),
}
TRY_SCRIPT = "./try-draft"
CHANGING_PART = "\n# This iteration\n"
"""All that comes before this heading is the same in every iteration, so the provider can cache it."""
MOST_LABELS = 100
# Sandboxed, because a sweep carries its own template and may be somebody else's.
_JINJA = SandboxedEnvironment(trim_blocks=True, undefined=jinja2.StrictUndefined, keep_trailing_newline=True)


def template(name: str) -> str:
    return (files(__package__) / "templates" / f"{name}.md.j2").read_text("utf-8")


@cache
def _compiled(source: str) -> jinja2.Template:
    return _JINJA.from_string(source)


def render(source: str, **values: object) -> str:
    try:
        return _compiled(source).render(values)
    except jinja2.TemplateError as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise InputError(f"The brief's template cannot be used{line}: {error}") from None


def check_template(path: Path) -> bytes:
    """A slip in the user's template should show now, not after the starting harnesses are paid for."""
    try:
        source = path.read_text("utf-8-sig")
        unknown = meta.find_undeclared_variables(_JINJA.parse(source)) - VALUES
    except (OSError, UnicodeDecodeError, jinja2.TemplateSyntaxError) as error:
        raise InputError(f"The brief {path} cannot be used: {error}") from None
    if unknown:
        raise InputError(
            f"The brief {path} uses an unknown value {min(unknown)!r}. {suggestion(min(unknown), VALUES)}"
        )
    return source.encode()


def write_brief(archive: Archive, try_command: str, changing: Mapping[str, object], name: str) -> str:
    """`changing` holds the values that change from one iteration to the next. `name` is the proposer's template."""
    # The other templates are also for models with a small context.
    quote_all = name == "brief" and len(archive.tasks) == 1 and is_small_open_book(archive.tasks[0])
    facts = _facts(archive, try_command, quote_all=quote_all)
    own = archive.brief_template()
    if own is not None:
        return render(own, **facts, **changing)
    return render(template(name), **facts, **changing, shared=_shared_blocks(facts))


def split_brief(brief: str) -> tuple[str, str]:
    """Return the part that every iteration's brief starts with, and the rest. A user's own may have no such part."""
    stable, heading, rest = brief.partition(CHANGING_PART)
    return (stable, heading.lstrip() + rest) if heading else ("", brief)


def write_with_shared_blocks(archive: Archive, source: str, try_command: str = "", **values: object) -> str:
    facts = _facts(archive, try_command)
    return render(source, **facts, **values, shared=_shared_blocks(facts))


def _shared_blocks(facts: dict[str, Any]) -> dict[str, str]:
    """Other templates take what a harness is and may do from the agent's brief, so that they cannot drift apart."""
    brief = _compiled(template("brief"))
    return {name: "".join(block(brief.new_context(facts))) for name, block in brief.blocks.items()}


def _facts(archive: Archive, try_command: str, *, quote_all: bool = False) -> dict[str, Any]:
    settings = archive.manifest.settings
    tasks = [
        {
            **dict(task.spec),
            "metric_description": archive.metric.description,
            "train": len(task.splits["train"]),
            "search": len(task.splits["search"]),
            "placed": sorted({r.name.partition("/")[0] for r in task.resources if r.placed}),
            "tools": task.tools is not None
            or (environment_class(task) is not None and not task.spec.has_user),
            "environment_description": describe_environment(task, settings),
            "scorer_description": scoring_rule(task),
            "label_list": listed([one_line(label, 80) for label in task.spec.labels], MOST_LABELS),
            "is_grouped": any(item.group for item in task.splits["search"]),
            "samples": train_rows(task, whole=quote_all),
            "passages": passages_text(task, whole=quote_all),
            "rows_to_try": rows_to_try(task, MOST_TRIED),
            "replayable": environment_class(task) is None and not uses_judge(task),
        }
        for task in archive.tasks
    ]
    blocks = archive.blocks()
    starting = archive.starting_harnesses()
    assistants = set(map(assistant_of, starting))
    rules = [rule for files in starting for rule in editable_patterns(archive.tasks, files)]
    return dict(
        **settings.model_dump(include={"iterations", "proposals", "feedback", "limits", "goal", "margin"}),
        baseline=_baseline(archive),
        race=settings.race and archive.metric.supports_racing,
        model=settings.model.name,
        is_local=settings.model.is_local,
        models=_models(settings),
        swaps=archive.manifest.swaps,
        cost_unit=archive.manifest.cost_unit,
        max_tokens=settings.model.max_tokens,
        sign=archive.manifest.direction.sign,
        tasks=tasks,
        conditions=_conditions(archive),
        earlier=archive.earlier_sweeps(),
        advice=archive.advice(),
        libraries=[name for name in archive.manifest.environment if name != "python"] or LIBRARIES,
        own_python=archive.manifest.environment.get("python"),
        assistants=sorted(filter(None, assistants)) if all(assistants) else [],
        editable=list(dict.fromkeys(pattern for rule in rules for pattern in rule)),
        uses_sdk=any(map(mentions_sdk, starting)),
        embedding=settings.embedding and settings.embedding.name,
        blocks=block_summaries(blocks),
        outlines=block_outlines(blocks, starting),
        ignored=SAMPLING if "messages" in wire_formats(settings.model) else (),
        tuning=0 if starting and all(assistants) else plan.tuning(settings, archive.tasks),
        checks_leads=archive.manifest.size("select") > 0,
        try_command=try_command,
        commands=_commands(try_command),
    )


def _baseline(archive: Archive) -> dict[str, object] | None:
    if not (baseline := archive.baseline()):
        return None
    cost = cost_in_words(archive.cost(baseline), archive.manifest.cost_unit)
    return {"id": baseline.id, "score": baseline.score, "cost": cost}


def _models(settings: Settings) -> list[str]:
    """Describe each model with its price, if there are several."""
    lines = []
    for key, model in settings.harness_models().items() if settings.models else ():
        usages = (Usage(input_tokens=1000), Usage(output_tokens=1000))
        reading, writing = (Prices(model).cost(usage).dollars for usage in usages)
        price = (
            f", at {dollars(reading)} and {dollars(writing)} for 1,000 tokens in and out" if reading else ""
        )
        name = "The main one" if key == "model" else f"`{key.removeprefix(FURTHER)}`"
        lines.append(f"{name} is {model.name}{price}.")
    return lines


def _commands(try_command: str) -> dict[str, str]:
    """Name the proposer's other commands, which stand beside the one that tries a draft. Some may be missing."""
    if not try_command:
        return {"show": "show_item", "compare": "compare_candidates", "hand_in": "hand_in"}
    if try_command == TRY_SCRIPT:
        return {"show": "./show-item", "compare": "./compare-candidates", "hand_in": "./hand-in"}
    if try_command.endswith(" try"):
        program = try_command.removesuffix(" try")
        return {"show": f"{program} show-item", "compare": f"{program} compare-candidates", "hand_in": ""}
    return {"show": "", "compare": "", "hand_in": ""}


def _conditions(archive: Archive) -> list[str]:
    winner = archive.manifest.settings.winner
    required = [
        f"{t.spec.name}/{item.id}" for t in archive.tasks for item in t.splits["search"] if item.must_pass
    ]
    conditions = []
    if winner.max_tokens is not None:
        conditions.append(f"The winner must use at most {winner.max_tokens:g} tokens per item on average.")
    if winner.max_usd is not None:
        conditions.append(f"The winner must cost at most ${winner.max_usd:g} per item on average.")
    if required:
        conditions.append(f"The winner must get these items right, by general means: {', '.join(required)}.")
    return conditions
