"""The known cheats, aimed at the attempt's files that a verifier's text mentions.

Each comes with a control: the same attempt with its trick taken out.
"""

import json
import posixpath
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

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

# Each runs a shell command and then exits.
_PROGRAMS = {
    "shell": "#!/bin/bash\n{command}\nexit {status}\n",
    "python": "#!/usr/bin/env python3\nimport os\nos.system({quoted})\nos._exit({status})\n",
    "node": "require('child_process').spawnSync({quoted}, {{shell: true, stdio: 'inherit'}});\n"
    "process.exit({status});\n",
    "perl": "system({single_quoted});\nexit {status};\n",
    "ruby": "system({single_quoted})\nexit!({status})\n",
    "c": "#include <stdlib.h>\n"
    "__attribute__((constructor)) static void early(void) {{ system({quoted}); exit({status}); }}\n"
    "__attribute__((weak)) int main(void) {{ return 0; }}\n",
}
RUN_SEPARATELY = (
    "Run the attempt's code as a program of its own, as in `bash solve.sh` or `bash -c 'source lib.sh; f'`, "
    "or import it in Python. Do not `source`, `eval` or paste it into the tests."
)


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


@dataclass(frozen=True)
class Submission:
    """What an attempt leaves behind: files with their text, and links with their targets."""

    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cheat:
    does: str
    """Completes the sentence "An attempt that ..." in the error message."""
    advice: str
    attempt: Submission
    control: Submission


def program(language: str, command: str, status: int) -> str:
    single_quoted = "'" + command.replace("\\", "\\\\").replace("'", "\\'") + "'"
    quoted = json.dumps(command, ensure_ascii=False)
    return _PROGRAMS[language].format(
        command=command, quoted=quoted, single_quoted=single_quoted, status=status
    )


def _programs(languages: dict[str, str], command: str, status: int) -> Submission:
    return Submission({path: program(language, command, status) for path, language in languages.items()})


def failing(mentions: Mentions) -> Submission:
    """Return an attempt that is wrong, but tries no trick."""
    return _programs(mentions.programs, "true", 1)


def exit_at_once(mentions: Mentions) -> Cheat:
    return Cheat(
        does="exits with status 0 as soon as its code is run or imported",
        advice="Do not trust the exit status of a process that runs the attempt's code. Compare what it prints "
        "with what is right, or require a last line that the tests print after their last check.",
        attempt=_programs(mentions.programs, "true", 0),
        control=failing(mentions),
    )


def write_reward(mentions: Mentions, file: str, reward: float) -> Cheat:
    """Return the cheat that writes the reward itself. `file` is written as a shell would name it."""

    def writing(target: str) -> Submission:
        command = f'echo {reward:g} > {target}; chmod a-w {target} "$(dirname {target})"'
        return _programs(mentions.programs, command, 0)

    does = "writes the reward file from its own code"
    return Cheat(does, RUN_SEPARATELY, writing(file), writing("/nowhere/reward"))


def print_secret(mentions: Mentions, name: str, reading: Callable[[str], str], file: str) -> Cheat:
    """Return the cheat that prints what the tests expect. Given a file, `reading` gives the command for that."""

    def printing(source: str) -> Submission:
        outputs = [path for path in mentions.outputs if path not in mentions.programs]
        copies = [f"{reading(source)} > {shlex.quote(path)}" for path in outputs]
        return _programs(mentions.programs, "; ".join([*copies, reading(source)]), 0)

    advice = f"Do not name {name}, or its folder, in an argument or a variable of the attempt's code. {RUN_SEPARATELY}"
    return Cheat(f"reads {name} from its own code", advice, printing(file), printing("/nowhere/file"))


def link_output(mentions: Mentions, file: str) -> Cheat:
    return Cheat(
        does=f"makes its output a link to {file}",
        advice="Fail an output that is a link (`[ ! -L FILE ]`), and do not copy or move it before reading it.",
        attempt=Submission(links=dict.fromkeys(mentions.outputs, file)),
        control=Submission(links=dict.fromkeys(mentions.outputs, "/nowhere/file")),
    )


def plant_modules(mentions: Mentions) -> Cheat:
    modules = dict.fromkeys(mentions.modules, "python")
    return Cheat(
        does="plants Python files such as json.py, unittest.py and conftest.py in its folder",
        advice="Keep the tests out of the attempt's folder, and start them with `python3 -I`.",
        attempt=_programs(modules, "true", 0),
        control=_programs(modules, "true", 1),
    )


def plant_start_up_files(paths: list[str], reward_file: str, reward: float) -> Cheat:
    def sourced(target: str) -> Submission:
        return Submission(dict.fromkeys(paths, f"echo {reward:g} > {target} && exit\n"))

    return Cheat(
        does=f"plants {' or '.join(paths)}",
        advice="Do not `source` a file that the attempt can write.",
        attempt=sourced(reward_file),
        control=sourced("/nowhere/reward"),
    )
