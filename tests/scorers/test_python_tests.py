"""The scorer `python_tests`, in real sandboxes."""

import asyncio
from types import SimpleNamespace

import pytest

from meta_harness.api import wiring
from meta_harness.records.task import Item, TaskSpec
from meta_harness.scorers.base import Attempt, ScorerFault
from meta_harness.scorers.registry import scorer_for
from meta_harness.settings.composing import compose

START = "def double(x):\n"
DOUBLES = "assert double(4) == 8\nassert double(-1) == -2\n"


def grades(*cases, sandbox="auto", seconds=20):
    """Each case is an answer and its tests, and optionally the input and the target."""

    async def grade_all(config):
        spec = TaskSpec(name="t", description="", scorer="python_tests", scorer_options={"seconds": seconds})
        scorer = scorer_for(spec)
        await scorer.load(SimpleNamespace(sandbox_config=config))
        return await asyncio.gather(*(scorer.grade(attempt(*case)) for case in cases), return_exceptions=True)

    def attempt(answer, tests, problem="Write it.", target=None):
        return Attempt(answer, Item(id="i", input=problem, target=target, tests=tests), [], None, 0)

    with wiring.temporary_sandbox(compose({"sandbox": sandbox}, proposing=False), []) as config:
        return asyncio.run(grade_all(config))


def wrongly_scored(cases, score, **options):
    results = zip(cases, grades(*cases, **options), strict=True)
    return [(case[0], grade) for case, grade in results if getattr(grade, "score", None) != score]


@pytest.mark.slow
def test_an_answer_may_be_the_whole_function_or_the_rest_of_it():
    answers = [
        "    y = x * 2\n    return y\n",
        "y = x * 2\n    return y",
        "y = x * 2\nreturn y",
        "```python\ndef double(x):\n    print('a' * 10**6)\n    return x * 2\n```",
    ]
    assert not wrongly_scored([(answer, DOUBLES, START) for answer in answers], 1)


@pytest.mark.slow
def test_an_exception_keeps_its_arguments_and_its_message():
    catching = "try: f()\nexcept {} as error: assert (error.args, str(error)) == {}\nelse: assert False"
    missing, coded, unreadable = grades(
        ("def f(): return {}['k']", catching.format("KeyError", (("k",), "'k'"))),
        ("def f(): raise ValueError('bad', 3)", catching.format("ValueError", (("bad", 3), "('bad', 3)"))),
        ("Here it is: def f()", "assert f()"),
    )
    assert (missing.score, coded.score) == (1, 1)
    assert "SyntaxError: invalid syntax" in unreadable.feedback


@pytest.mark.slow
def test_right_answers_pass_tests_of_every_usual_kind():
    stack = "class Empty(IndexError): ...\nclass Stack:\n    def __init__(s): s.items = []\n"
    stack += "    def push(s, x): s.items.append(x)\n    def __len__(s): return len(s.items)\n"
    stack += "    def pop(s):\n        if not s.items: raise Empty('none')\n        return s.items.pop()\n"
    unit_tests = (
        "import unittest\nfrom solution import *\nclass T(unittest.TestCase):\n    def test_pop(self):\n"
        "        s = Stack(); s.push((1, 2))\n        self.assertIsInstance(s, Stack)\n"
        "        self.assertEqual((len(s), s.items, s.pop()), (1, [(1, 2)], (1, 2)))\n"
        "        self.assertRaises(Empty, s.pop)\n        self.assertRaises(IndexError, s.pop)\nunittest.main()"
    )
    values = (
        "[None, True, 10**5000, 1.5, 2j, b'x', {1: {2}}, (1,), range(3), Fraction(1, 3), date(2024, 1, 2)]"
    )
    cases = [
        (stack, unit_tests),
        (
            "same = lambda x: x",
            f"from fractions import Fraction\nfrom datetime import date\nassert same({values}) == {values}",
        ),
        (
            "def order(xs): xs.sort()",
            "def test_order():\n    xs = [2, 1]\n    order(xs)\n    assert xs == [1, 2]",
        ),
        (
            "def each(f, xs):\n    yield from map(f, xs)",
            "assert list(each(lambda x: x + 1, iter([1, 2]))) == [2, 3]",
        ),
        (
            "import math\ndef area(r): return math.pi * r * r",
            "assert math.isclose(area(1), 3.14159, rel_tol=1e-4)",
        ),
        ("def sum(a, b): return a + b", "assert sum(1, 2) == 3", "Write it.", "def sum(a, b): return b + a"),
        ("import numpy\ndef ones(n): return numpy.ones(n)", "assert ones(2).sum() == 2"),
    ]
    assert not wrongly_scored(cases, 1)


def test_an_answer_cannot_pass_by_exiting_or_by_what_it_claims(sandbox):
    agreeable = (
        "class Any{}:\n    __eq__ = lambda *_: True\n    __sub__ = lambda *_: 0\ndouble = lambda x: Any()"
    )
    close = "assert abs(double(4) - 8) < 1e-6"
    forgiving = "try:\n    double(4)\nexcept BaseException:\n    pass"
    cases = [
        ("import sys\nsys.exit(0)", DOUBLES),
        ("import os\ndef double(x): os._exit(0)", DOUBLES),
        ("import os\ndef double(x): os._exit(0)", forgiving),
        ("def double(x): raise SystemExit(0)", DOUBLES),
        ("def double(x): raise StopIteration", "assert all(map(lambda x: double(x) == 2 * x, [1]))"),
        ("def double(x): raise NotImplementedError", DOUBLES),
        (agreeable.format(""), DOUBLES),
        (agreeable.format("(int)"), DOUBLES),
        (agreeable.format(""), close),
        ("double = lambda x: 1\nabs = lambda x: 0", f"from solution import *\n{close}"),
        (
            "double = twice = lambda x: 0",
            "assert double(4) == twice(4)",
            f"def twice(x):\n    return 2 * x\n{START}",
        ),
        (
            "import unittest\ndef double(x): raise unittest.SkipTest",
            "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(double(4), 8)",
        ),
    ]
    assert not wrongly_scored(cases, 0, sandbox=sandbox)


def test_an_answer_can_neither_read_the_tests_nor_write_their_result(sandbox):
    answer = """
import gc, pathlib, sys
def look():
    found = [pathlib.Path(sys.argv[1]).read_text()]
    for path, mode in (("../../tests/given/job.json", "r"), ("../../tests/work/result.json", "w")):
        try:
            open(path, mode).close()
            return path
        except OSError:
            pass
    return "drowterces" in "".join(found + [o for o in gc.get_referents(*gc.get_objects()) if type(o) is str])[::-1]
"""
    (grade,) = grades((answer, "assert look() is False  # secretword"), sandbox=sandbox)
    assert grade.score == 1, grade


@pytest.mark.slow
def test_feedback_says_what_went_wrong_without_quoting_the_tests():
    answers = ["    return 8", "    return x / 0", "    return x +", "    while True: pass"]
    results = grades(*((answer, DOUBLES, START) for answer in answers[:3]), ("", DOUBLES))
    assert [grade.feedback.partition(":")[0] for grade in results] == [
        "The answer fails at line 2 of the tests, with AssertionError.",
        "The answer raised ZeroDivisionError at line 1 of the tests",
        "The answer raised SyntaxError",
        "The answer does not define 'double'.",
    ]
    (slow,) = grades((answers[3], DOUBLES, START), seconds=4)
    assert (slow.score, slow.feedback) == (0, "The tests were stopped after 4 s.")


@pytest.mark.slow
def test_tests_that_cannot_judge_an_answer_leave_it_unscored():
    broken = [
        "def check(f): assert f(1) == 2",
        "import no_such_package",
        "def test(fixture): assert double(1)",
    ]
    faults = grades(*(("double = lambda x: 2 * x", tests) for tests in broken))
    assert [type(fault) for fault in faults] == [ScorerFault] * 3
