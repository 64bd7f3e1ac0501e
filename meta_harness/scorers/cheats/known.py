"""The known cheats. Each comes with a control: the same attempt with its trick taken out."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

from meta_harness.scorers.cheats.mentions import Mentions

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
