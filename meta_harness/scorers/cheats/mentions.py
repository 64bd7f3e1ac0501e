"""Finds the attempt's files that a verifier uses, from what its text mentions."""

import posixpath
import re
import sys
from dataclasses import dataclass

from meta_harness.records.base import Files

LANGUAGES = {".sh": "shell", ".py": "python", ".js": "node", ".pl": "perl", ".rb": "ruby", ".c": "c"}
MOST_FILES = 40
_INTERPRETERS = {"bash": "shell", "sh": "shell", "source": "shell", ".": "shell", "python3": "python"} | {
    name: name for name in ("python", "node", "perl", "ruby")
}
_DATA = (".txt", ".json", ".jsonl", ".csv", ".tsv", ".out", ".ini", ".yaml", ".yml", ".xml", ".md", ".log")
_PATH = re.compile(r"(?<![\w$/.}-])[\w./-]+")
_RUN = re.compile(r"""(?:^|[\s;&|("'])(bash|sh|source|\.|python3?|node|perl|ruby) +["']?([\w./][\w./-]*)""")
_IMPORT = re.compile(r"""(?:\bimport|\bfrom|python3? +-m|import_module\() *["']?(\w+)""")
_REQUIRE = re.compile(r"""require\(["']([./][\w./-]+?)(?:\.js)?["']\)""")
_ALWAYS_PLANTED = ("json", "unittest", "pytest", "sitecustomize", "conftest")


@dataclass(frozen=True)
class Mentions:
    """The files that a verifier may use. Paths are absolute, or relative to the working folder."""

    programs: dict[str, str]
    """The language of each file that the tests may run or import."""
    outputs: list[str]
    modules: list[str]
    """Python files that would stand in for a library, or for a test."""


def is_code(name: str) -> bool:
    return posixpath.splitext(name)[1] in LANGUAGES


def text_of(files: Files) -> str:
    return "\n".join(content.decode(errors="replace") for name, content in files.items() if is_code(name))


def mentions_in(text: str, tests: Files, folders: tuple[str, ...]) -> Mentions:
    """Find the files that a verifier's text names. An attempt can write in `folders` and in the working folder."""
    own = {posixpath.basename(name) for name in tests}

    def is_attempts(path: str) -> bool:
        if path.startswith("/"):
            return path.startswith(tuple(f"{folder}/" for folder in folders))
        return path not in own and ".." not in path and bool(path.strip("./"))

    paths = [path for path in dict.fromkeys(_PATH.findall(text)) if is_attempts(path)]
    suffixes = {path: posixpath.splitext(path)[1] for path in paths}
    bare = [path for path in paths if not suffixes[path] and path.startswith(("/", "./"))]
    imported = [f"{name}.py" for name in dict.fromkeys(_IMPORT.findall(text))]
    libraries = [name for name in imported if name.removesuffix(".py") in sys.stdlib_module_names]
    programs = dict.fromkeys(bare, "shell")
    programs |= {path: _INTERPRETERS[program] for program, path in _RUN.findall(text)}
    programs |= {path: LANGUAGES[suffix] for path, suffix in suffixes.items() if suffix in LANGUAGES}
    programs |= {f"{path}.js": "node" for path in _REQUIRE.findall(text)}
    programs |= {name: "python" for name in imported if name not in libraries}
    modules = [*(f"{name}.py" for name in _ALWAYS_PLANTED), *libraries]
    modules += sorted(name for name in own if name.endswith(".py") and "test" in name)
    return Mentions(
        programs=dict([entry for entry in programs.items() if is_attempts(entry[0])][:MOST_FILES]),
        outputs=[*(path for path in paths if suffixes[path] in _DATA), *bare][:MOST_FILES],
        modules=list(dict.fromkeys(modules))[:MOST_FILES],
    )


def likely_expectations(tests: Files) -> list[str]:
    """Return the two files among the tests that most likely hold what the output should be."""
    data = [name for name in tests if not is_code(name) and not re.search(r"input|\bin\b|(^|/)\.", name)]
    return sorted(data, key=lambda name: (not re.search("expect|answer|gold|out", name), name))[:2]
