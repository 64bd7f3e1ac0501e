"""Reads a harness folder as a proposal, and turns proposals into candidates with ids, parents and files.

The snapshot of a folder leaves out whatever could hold answers or keys.
"""

import ast
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from meta_harness.archive import layout
from meta_harness.archive.files import record_bytes, under
from meta_harness.archive.modes import (
    EXECUTABLE,
    Modes,
    contents_of,
    mode_of,
    modes_in,
    require_possible,
    target_inside,
    with_modes,
)
from meta_harness.archive.reader import matching
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import CACHE_FILES, KEY_FILES, MARKS, MODES

MOST_BYTES = 50 << 20
MOST_FILES = 5000
MOST_NOTE_BYTES = 20_000
NEVER = GitIgnoreSpec.from_lines([".git", *KEY_FILES, *CACHE_FILES, "*.pyc", ".*_cache/", "/proposal.md"])
IGNORE_FILES = (".gitignore", ".harnessignore")
MARKS_OF_OTHER_FOLDERS = (*MARKS, "pyvenv.cfg")
PARENTS = re.compile(r"^[\s*_#-]*parents?[*_]*:[*_]*(.*)$", re.I | re.M)
HYPOTHESIS = re.compile(r"\A[\s*_#-]*hypothesis[*_]*(:[*_]*|\n)", re.I)


class IgnoreRule(NamedTuple):
    folder: Path
    """The patterns are relative to this folder."""
    patterns: GitIgnoreSpec


Rules = tuple[IgnoreRule, ...]


def read_proposal(folder: Path, without: Collection[Path] = ()) -> Proposal:
    """Read a folder without following links. `without` names files to leave out, such as a task's data."""
    folder = folder.resolve()
    hypothesis, parents = _read_note(folder / "proposal.md")
    try:
        rules = (IgnoreRule(folder, NEVER), *_excluded_by_git(folder))
        files = _snapshot(folder, _walk(folder, rules, without))
    except InputError as problem:
        return Proposal(folder.name, {}, hypothesis, parents, str(problem).rstrip("."))
    return Proposal(folder.name, files, hypothesis, parents)


def _snapshot(folder: Path, paths: Iterable[Path]) -> Files:
    files: dict[str, bytes] = {}
    modes: dict[str, int | str] = {}
    size = 0
    for count, path in enumerate(paths, 1):
        name = path.relative_to(folder).as_posix()
        size += path.lstat().st_size
        if size > MOST_BYTES or count > MOST_FILES:
            raise InputError(
                f"the folder is over the limit of {MOST_BYTES >> 20} MB and {MOST_FILES} files; "
                "name what the harness does not need in a .harnessignore file"
            )
        if path.is_symlink() and name != MODES and (target := target_inside(path, folder)):
            modes[name] = target
        elif path.is_symlink() or not path.is_file():
            raise InputError(
                f"{name} is a link that leads out of the folder, or not a plain file; copy it in, or ignore it"
            )
        else:
            files[name] = path.read_bytes()
            if mode_of(path) == EXECUTABLE:
                modes[name] = EXECUTABLE
    return with_modes(contents_of(files), _listed_modes(files, modes) | modes)


def _listed_modes(files: Files, on_disk: Modes) -> dict[str, int | str]:
    """A plain copy of a stored candidate has its links and modes in a list. Return those that still apply."""
    listed, contents = modes_in(files), contents_of(files)
    present = contents.keys() | on_disk.keys()
    links = {name: mode for name, mode in listed.items() if isinstance(mode, str) and name not in present}
    if links:
        require_possible(contents, {**links, **on_disk})
    return {**{name: EXECUTABLE for name in contents if listed.get(name) == EXECUTABLE}, **links}


def _excluded_by_git(folder: Path) -> Rules:
    """Return the rules of the repository's info/exclude. They do not apply if they exclude the whole folder."""
    root = next((path for path in (folder, *folder.parents) if os.path.exists(path / ".git")), None)
    if not root:
        return ()
    git = root / ".git"
    if os.path.isfile(git):  # A worktree or a submodule.
        git = root / _text(git).removeprefix("gitdir:").strip()
    if os.path.isfile(git / "commondir"):
        git /= _text(git / "commondir").strip()
    if not os.path.isfile(git / "info/exclude"):
        return ()
    spec = _patterns_in(git / "info/exclude")
    if folder != root and spec.match_file(f"{folder.relative_to(root)}/"):
        return ()
    return (IgnoreRule(root, spec),)


def _walk(folder: Path, rules: Rules, without: Collection[Path]) -> Iterator[Path]:
    for name in IGNORE_FILES:
        if (file := folder / name).is_file() and not file.is_symlink():
            rules += (IgnoreRule(folder, _patterns_in(file)),)
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if path in without or _ignored(path, "/" if is_folder else "", rules):
            continue
        if not is_folder:
            yield path
        elif not any(os.path.lexists(path / mark) for mark in MARKS_OF_OTHER_FOLDERS):
            yield from _walk(path, rules, without)


def _ignored(path: Path, ending: str, rules: Rules) -> bool:
    """The first rule is `NEVER`, which no other can override. Among the rest the innermost decides, as in git."""
    never, *others = (
        rule.patterns.check_file(path.relative_to(rule.folder).as_posix() + ending).include for rule in rules
    )
    decisions = [is_ignored for is_ignored in others if is_ignored is not None]
    return bool(never or (decisions and decisions[-1]))


def _patterns_in(file: Path) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(_text(file).splitlines())


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def _read_note(path: Path) -> tuple[str, tuple[str, ...]]:
    """Return the hypothesis and the parents that a proposal.md states."""
    if path.is_symlink() or not path.is_file():
        return "", ()
    text = _text(path)[:MOST_NOTE_BYTES]
    parents = [word for line in PARENTS.findall(text) for word in re.findall(r"\w[\w-]*", line)]
    return HYPOTHESIS.sub("", PARENTS.sub("", text)).strip(), tuple(parents)


def stated_idea(files: Files) -> str:
    """Return the first paragraph of harness.py's docstring. It serves as a starting harness's hypothesis."""
    with suppress(SyntaxError, ValueError, RecursionError):
        docstring = ast.get_docstring(ast.parse(files.get("harness.py", b""))) or ""
        return " ".join(docstring.partition("\n\n")[0].split())
    return ""


def proposal_text(hypothesis: str, parents: Sequence[str]) -> bytes:
    return f"Parents: {', '.join(parents)}\n\n{hypothesis}\n".encode(errors="replace")


def as_candidates(proposals: Sequence[Proposal], earlier: list[Candidate], iteration: int) -> list[Candidate]:
    """Number the proposals after the `earlier` candidates. A parent that names no candidate is dropped."""
    batch: list[Candidate] = []
    for proposal in proposals:
        known = earlier + batch
        parents = [found[-1].id for parent in proposal.parents if (found := matching(parent, known))]
        candidate = Candidate(
            id=candidate_id(known[-1].number + 1 if known else 0, proposal.name),
            name=proposal.name,
            iteration=iteration,
            parents=tuple(dict.fromkeys(parents)),
            hypothesis=proposal.hypothesis,
            source=digest_files(proposal.files),
            fingerprint=fingerprint(proposal.files),
            status="invalid" if proposal.problem else "incomplete",
            reason=proposal.problem,
        )
        batch.append(candidate)
    return batch


def candidate_files(candidate: Candidate, harness: Files) -> dict[str, bytes]:
    return {
        **under(layout.harness(candidate.id), harness),
        layout.proposal(candidate.id): proposal_text(candidate.hypothesis, candidate.parents),
        layout.candidate_result(candidate.id): record_bytes(candidate),
    }


def candidate_id(number: int, name: str) -> str:
    slug = re.sub(r"[^\w-]+", "-", name)[:48].strip("-")
    return f"{number:04}-{slug or 'harness'}"


def fingerprint(files: Files) -> str:
    """Hash the files, ignoring the comments and the layout of Python code."""
    plain = dict(files)
    for path, content in files.items():
        if path.endswith(".py"):
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                plain[path] = ast.unparse(ast.parse(content)).encode(errors="backslashreplace")
    return digest_files(plain)
