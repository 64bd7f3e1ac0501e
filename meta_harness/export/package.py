"""A candidate as an installable package that runs without the optimizer."""

import json
import keyword
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jinja2

from meta_harness.archive.files import new_folder, record_bytes, write_folder
from meta_harness.archive.reader import Archive
from meta_harness.export import vendoring
from meta_harness.export.checks import caveats, checked_harness, package_notes
from meta_harness.export.dependencies import EXTRA_REQUIREMENT, libraries_of_harness, requirements
from meta_harness.export.learning import recipe_for
from meta_harness.export.runtime import command
from meta_harness.export.runtime.recipe import RECIPE
from meta_harness.records.base import Files
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.plain import plain

BUILD = "from flit_core import buildapi; buildapi.build_wheel('dist')"


@dataclass(frozen=True)
class Package:
    name: str
    """As it is imported. The distribution and the command have hyphens for its underscores."""
    files: Files
    dependencies: list[str]
    notes: list[str]


def make_package(archive: Archive, candidate: Candidate, model_class: type, name: str | None) -> Package:
    """Put a package together in memory. The harness is read, and none of it is run."""
    harness, blocks = checked_harness(archive, candidate), archive.blocks()
    if not model_class.__module__.startswith(f"{vendoring.OURS}."):
        raise InputError(
            f"model={archive.manifest.settings.model.kind} is a plug-in, and cannot be exported."
        )
    recipe = recipe_for(archive, candidate)
    embedder = [f"{vendoring.OURS}.models.openai"] if recipe.embedding else []
    runtime = vendoring.runtime_files([command.__name__, model_class.__module__, *embedder])
    imports = set() if recipe.own_python else libraries_of_harness(harness, blocks)
    libraries = vendoring.libraries_of_runtime(runtime), imports
    needed, unknown = requirements(*libraries, archive.manifest.versions)
    name = _package_name(archive, name, taken={"mcp", "blocks", "harness"}.union(*libraries))
    notes = caveats(archive, candidate) + package_notes(archive, candidate)
    if tools := dict.fromkeys(
        tool.name for task_recipe in recipe.tasks.values() for tool in task_recipe.tools
    ):
        notes.append(f"It runs only from Python, given Harness(tools=...) with your own: {', '.join(tools)}.")
    if unknown:
        notes.append(f"It may import {', '.join(unknown)}, which is not installed and so is no dependency.")
    values = {
        "package": name,
        "command": name.replace("_", "-"),
        "model_module": model_class.__module__.removeprefix(f"{vendoring.OURS}."),
        "model_class": model_class.__name__,
        "requirements": needed,
        "extra": EXTRA_REQUIREMENT,
        "candidate": candidate,
        "manifest": archive.manifest,
        "result": archive.result(),
        "recipe": recipe,
        "sweep": archive.root.name,
        "notes": notes,
    }
    inner = {
        **{file: _render(file, values) for file in ("__init__.py", "__main__.py")},
        RECIPE: record_bytes(recipe),
        **_under("harness", harness),
        **_under("blocks", blocks),
        **{f"resources/{r.hash}": r.path.read_bytes() for task in archive.tasks for r in task.resources},
        **_under("_runtime", vendoring.renamed(runtime, f"{name}._runtime")),
    }
    outer = {file: _render(file, values) for file in ("pyproject.toml", "constraints.txt", "README.md")}
    if packages := archive.manifest.environment:
        pins = [f"{package}=={version}\n" for package, version in packages.items() if package != "python"]
        outer["environment.txt"] = "".join(pins).encode()
    return Package(name, outer | _under(f"src/{name}", inner), [r.compatible for r in needed], notes)


def write_package(package: Package, out: Path, *, wheel: bool) -> Path | None:
    """The folder appears complete or not at all. Returns where the wheel is."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists, and is never overwritten. Choose another --out.")
    with new_folder(out.resolve()) as draft:
        write_folder(draft, package.files)
        if wheel:
            _build_wheel(draft)
    return next((out / "dist").iterdir()) if wheel else None


def _build_wheel(project: Path) -> None:
    """With all its metadata static, flit imports nothing from the project, and it needs no network."""
    (project / "dist").mkdir()
    built = subprocess.run([sys.executable, "-P", "-c", BUILD], cwd=project, capture_output=True, text=True)
    if built.returncode:
        raise MetaHarnessError(f"The wheel could not be built: {built.stderr.strip().splitlines()[-1]}")


def _package_name(archive: Archive, wanted: str | None, taken: set[str]) -> str:
    if wanted is None:
        words = re.findall(r"[a-z0-9]+", archive.manifest.tasks[0].name.lower())
        usable = words and words[0][0].isalpha() and words != ["meta"]
        return "_".join([*([] if usable else ["exported"]), *words, "harness"])
    name = wanted.replace("-", "_")
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name) or keyword.iskeyword(name):
        raise InputError(f"--name {wanted} cannot be imported. Use lower-case letters, digits and hyphens.")
    if name in taken | sys.stdlib_module_names | {vendoring.OURS}:
        raise InputError(f"--name {wanted} would hide the module {name}. Choose another.")
    return name


def _under(folder: str, files: Files) -> dict[str, bytes]:
    return {f"{folder}/{path}": content for path, content in files.items()}


def _verbatim(text: object) -> str:
    """Indent text as a block, so that a model's words stay text wherever the card is shown."""
    return "\n".join(f"    {plain(line)}" for line in str(text).splitlines())


def _render(file: str, values: dict[str, object]) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"verbatim": _verbatim, "shell": shlex.quote, "quoted": json.dumps}
    return templates.get_template(f"{file}.j2").render(values).encode(errors="backslashreplace")
