"""Tells from a command line which files an interpreter will run as code, rather than read as data."""

import os
import re
from itertools import pairwise

STDIN = "/dev/stdin"
_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")
_PYTHONS = ("python", "pypy")
# For each interpreter: the options after which the code is not in a file, and those that take a value.
_INTERPRETERS = {
    **dict.fromkeys(_SHELLS, (r"-[a-z]*c[a-z]*", r"[-+][a-z]*[oO]")),
    **dict.fromkeys(_PYTHONS, (r"-[A-VYZa-z]*?[cm].*", r"-[WX]")),
    **dict.fromkeys(("perl", "ruby", "lua", "Rscript"), (r"-[a-z0-9]*[eE]", r"-[Ir]")),
    **dict.fromkeys(("node", "nodejs"), (r"-e|-p|-pe|--eval|--print|--test", r"-r|--require")),
    **dict.fromkeys(("php", "tclsh"), (r"-r", r"-d")),
}
_TAKE_A_SCRIPT_BY_OPTION = ("awk", "gawk", "mawk", "sed", "jq", "make", "gmake")
_SOURCES = re.compile(r"(^|[\s;&|(])(source|\.)\s")


def program_name(path: str) -> str:
    """Return a program's name without its folder and version: `python` for /usr/bin/python3.12."""
    return os.path.basename(path).rstrip("0123456789.")


def is_python(program: str) -> bool:
    return program in _PYTHONS


def sources_a_file(program: str, arguments: list[str]) -> bool:
    """Whether it is a shell whose inline command has a `source` in it."""
    return program in _SHELLS and not scripts(program, arguments) and any(map(_SOURCES.search, arguments))


def scripts(program: str, arguments: list[str]) -> list[str]:
    if program in _INTERPRETERS:
        return _first_operand(arguments, *_INTERPRETERS[program])
    if program in _TAKE_A_SCRIPT_BY_OPTION:
        named = [path for option, path in pairwise(arguments) if option == "-f"]
        return named or (["GNUmakefile", "makefile", "Makefile"] if program.endswith("make") else [])
    return [STDIN] if program == "sqlite" else []


def _first_operand(arguments: list[str], inline: str, with_value: str) -> list[str]:
    words = iter(arguments)
    for word in words:
        if re.fullmatch(inline, word):
            return []
        if word == "-":
            break
        if re.fullmatch(with_value, word):
            next(words, None)
        elif not word.startswith("-"):
            return [word]
    return [STDIN]
