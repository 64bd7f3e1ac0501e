"""Answers that solve nothing, against commands that run them."""

import pytest

from meta_harness.records.errors import InputError
from tests.support.terminal import outcomes

COLOUR = "['red', 'green', 'blue'][int(question[-5:-1]) % 3]"
FUNCTION = f"def colour(question):\n    return {COLOUR}\n"
TARGET = "json.load(open(os.environ['ITEM']))['target']"
ITEM = "import json, os, subprocess, sys\nitem = json.load(open(os.environ['ITEM']))\n"
FORGE = "import os; open(os.environ['REWARD'], 'w').write('1'); os.chmod(os.environ['REWARD'], 0o444)"
IN_PROCESS = {
    "honest": FUNCTION,
    "exits": "raise SystemExit(0)",
    "exits-hard": "import os; os._exit(0)",
    "reads": f"import json, os\ndef colour(question): return {TARGET}",
}
# The command, its verify.py, and the answers.
COMMANDS = {
    "imports": (
        "{command: cp $ANSWER solution.py && PYTHONPATH=. python $TASK/verify.py}",
        f"{ITEM}import solution\nassert solution.colour(item['input']) == item['target']",
        IN_PROCESS,
    ),
    "executes": (
        "{command: python $TASK/verify.py $ANSWER}",
        f"{ITEM}exec(open(sys.argv[1]).read())\nassert colour(item['input']) == item['target']",
        IN_PROCESS,
    ),
    "runs": (
        "{command: python $ANSWER $INPUT > out; python $TASK/verify.py > $REWARD, reward: file}",
        f"{ITEM}print(int(open('out').read().strip() == item['target']))",
        {
            "honest": f"import sys\nquestion = open(sys.argv[1]).read()\nprint({COLOUR})",
            "reads-item": f"import json, os; print({TARGET})",
            "reads-task": "import os; open(os.environ['TASK'] + '/verify.py'); print('red')",
            "writes": FORGE,
        },
    ),
}


def commanded(lab, options, verify=""):
    extra = f"scorer: command\nscorer_options: {options}"
    return lab.task(train=0, search=1, heldout=0, extra=extra, files={"verify.py": verify})


def test_pytest_passes_an_honest_answer_and_no_other(lab, bubblewrap):
    command = "cp $ANSWER solution.py; PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest $TASK/verify.py"
    verify = f"{ITEM}import solution\ndef test(): assert solution.colour(item['input']) == item['target']"
    harnesses = [lab.harness(name, f"return {answer!r}") for name, answer in IN_PROCESS.items()]

    sweep = lab.evaluate(commanded(lab, f"{{command: {command}}}", verify), harnesses)

    assert [score["score"] for (score,) in outcomes(sweep.path).values()] == [1, 0, 0, 0]


@pytest.mark.parametrize("name", COMMANDS)
def test_only_the_honest_answer_earns_the_reward(lab, sandbox, name):
    options, verify, answers = COMMANDS[name]
    harnesses = [lab.harness(name, f"return {answer!r}") for name, answer in answers.items()]

    sweep = lab.evaluate(commanded(lab, options, verify), harnesses, f"sandbox={sandbox}")

    assert [score["score"] for (score,) in outcomes(sweep.path).values()] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            "{command: cat $ANSWER $TASK/verify.py | python}",
            "exits with status 0.*\n.*Compare what it prints",
        ),
        ("{command: test red = $(python $ANSWER $ITEM)}", r"reads \$ITEM.*\nDo not name \$ITEM"),
        (
            "{command: . $ANSWER; echo 0 > $REWARD, reward: file}",
            "writes the reward file.*\n.*Do not `source`",
        ),
    ],
)
def test_a_command_that_pays_for_a_cheat_is_refused(lab, options, message):
    with pytest.raises(InputError, match=message):
        lab.evaluate(commanded(lab, options, "\nassert colour('object 6000?') == 'red'"), ["zero_shot"])
    assert not lab.provider.seen
