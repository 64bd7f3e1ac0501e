"""The brief, and the other prompts that are written from templates."""

import ast
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import SandboxedEnvironment

from meta_harness.archive.reader import Archive
from meta_harness.environments.registry import describe_environment, environment_class
from meta_harness.gateway.availability import mentions_sdk
from meta_harness.records.base import Files
from meta_harness.records.errors import InputError, suggestion
from meta_harness.scorers.registry import scorer_class

LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "bm25s")
VALUES = {
    *("iteration", "iterations", "proposals", "feedback", "race", "limits", "model", "max_tokens", "sign"),
    *("tasks", "conditions", "frontier", "latest", "earlier", "advice", "libraries", "blocks"),
    *("uses_sdk", "embedding", "own_python"),
    *("workspace", "try_command"),
}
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


def write_brief(archive: Archive, standing: Mapping[str, object]) -> str:
    """`standing` holds the values that change from one iteration to the next."""
    own = archive.brief_template()
    return render(template("brief") if own is None else own, **_facts(archive), **standing)


def write_first_brief(archive: Archive, **values: object) -> str:
    """What a harness is and may do is taken from the search's own brief, so the two cannot drift apart."""
    facts, brief = _facts(archive), _compiled(template("brief"))
    shared = {name: "".join(block(brief.new_context(facts))) for name, block in brief.blocks.items()}
    return render(template("first"), **facts, **values, shared=shared)


def _facts(archive: Archive) -> dict[str, Any]:
    settings = archive.manifest.settings
    tasks = [
        {
            **dict(task.spec),
            "metric_description": archive.metric.description,
            "train": len(task.splits["train"]),
            "search": len(task.splits["search"]),
            "placed": sorted({r.name.partition("/")[0] for r in task.resources if r.placed}),
            "tools": environment_class(task) is not None,
            "environment_description": describe_environment(task, settings),
            "scorer_description": scorer_class(task.spec.scorer).description,
        }
        for task in archive.tasks
    ]
    return dict(
        **settings.model_dump(include={"iterations", "proposals", "feedback", "limits"}),
        race=settings.race and archive.metric.supports_racing,
        model=settings.model.name,
        max_tokens=settings.model.max_tokens,
        sign=archive.manifest.direction.sign,
        tasks=tasks,
        conditions=_conditions(archive),
        earlier=archive.earlier_sweeps(),
        advice=archive.advice(),
        libraries=[name for name in archive.manifest.environment if name != "python"] or LIBRARIES,
        own_python=archive.manifest.environment.get("python"),
        uses_sdk=_uses_sdk(archive),
        embedding=settings.embedding and settings.embedding.name,
        blocks=_about(archive.blocks()),
    )


def _uses_sdk(archive: Archive) -> bool:
    return any(mentions_sdk(archive.harness(c)) for c in archive.candidates() if not c.iteration)


def _conditions(archive: Archive) -> list[str]:
    winner = archive.manifest.settings.winner
    required = [
        f"{t.spec.name}/{item.id}" for t in archive.tasks for item in t.splits["search"] if item.must_pass
    ]
    possible = {
        f"use at most {winner.max_tokens or 0:g} tokens per item": winner.max_tokens is not None,
        f"cost at most ${winner.max_usd or 0:g} per item": winner.max_usd is not None,
        f"get these items right, by general means: {', '.join(required)}": bool(required),
    }
    return [f"The winner must {condition}." for condition, applies in possible.items() if applies]


def _about(blocks: Files) -> dict[str, str]:
    """The first paragraph of each block's docstring."""
    modules = {name[:-3]: code for name, code in blocks.items() if name.endswith(".py") and name[0] != "_"}
    docstrings = {name: ast.get_docstring(ast.parse(code)) or "" for name, code in modules.items()}
    return {name: " ".join(text.partition("\n\n")[0].split()) for name, text in docstrings.items()}
