"""Each case is run as notebook cells, frozen, and then run again from its files alone, in another process."""

import json
import linecache
import subprocess
import sys
import textwrap
import types

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_harness import InputError
from meta_harness.archive.files import write_folder
from meta_harness.freezing.modules import Freezer
from meta_harness.freezing.values import ValueWriter


@pytest.fixture
def cells(monkeypatch, tmp_path):
    """Runs cells as IPython does: their source is in `linecache` and in `In`, and in no file."""
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    monkeypatch.syspath_prepend(tmp_path)
    main.In = []

    def run(*sources):
        for source in map(textwrap.dedent, sources):
            name = f"<cell {tmp_path.name} {len(main.In)}>"
            linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
            main.In.append(source)
            exec(compile(source, name, "exec"), vars(main))
        return main

    yield run
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def frozen(function):
    freezer = Freezer("main.py", "The harness")
    return freezer.add(function, "solve"), freezer.files()


def answer_from_files(function, folder):
    name, files = frozen(function)
    write_folder(folder, files)
    code = f"import json, main; print(json.dumps(repr(main.{name}('a b'))))"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, env={})
    assert done.returncode == 0, done.stderr + files["main.py"].decode()
    return json.loads(done.stdout)


CASES = {
    "imports and constants": """
        import json, re as regex, os.path, xml.etree.ElementTree
        from collections import Counter as Tally, defaultdict
        from random import Random
        from string import punctuation
        WORD = regex.compile(r"\\w+", regex.I)
        TABLE = defaultdict(list, {"a": [1.5, float("inf"), None, (1,), {2}, frozenset("x"), b"y"]})
        def solve(text):
            tag = xml.etree.ElementTree.fromstring("<p/>").tag
            return json.dumps(Tally(WORD.findall(text))), TABLE, punctuation, os.path.join(tag, "x"), Random(1).random()
    """,
    "helpers that call each other": """
        def even(n): return n == 0 or odd(n - 1)
        def odd(n): return n != 0 and even(n - 1)
        STEPS = {"even": even, "upper": lambda text: text.upper(), "size": len}
        def solve(text): return STEPS["even"](4), STEPS["upper"](text), STEPS["size"](text)
    """,
    "lambdas on one line": """
        first, solve, last = lambda text: 1, lambda text: (lambda: text * 2)(), lambda text: 3
    """,
    "a factory's variables and an indented prompt": """
        def make(times):
            def solve(text):
                return f<<<Say:
            {text * times}
        end<<<
            return solve
        solve = make(3)
    """.replace("<<<", "'" * 3),
    "a default whose variable has changed since": """
        K = 1
        def solve(text, k=K, *, twice=K * 2): return k, twice, K
        K = 5
    """,
    "decorators": """
        import functools
        def shout(function):
            def wrapper(text): return function(text).upper()
            return wrapper
        @functools.cache
        def cached(text): return text + "c"
        @shout
        def loud(text): return text + "l"
        @shout
        def solve(text): return cached(text) + loud(text)
    """,
    "a wrapper that takes the function's name": """
        import functools
        def twice(function):
            @functools.wraps(function)
            def wrapper(text): return function(function(text))
            return wrapper
        def solve(text): return text + "!"
        solve = twice(solve)
    """,
    "a partial function": """
        from functools import partial
        def repeat(text, times): return text * times
        solve = partial(repeat, times=2)
    """,
    "classes and their instances": """
        import dataclasses, enum, typing, pydantic, datetime, decimal, numpy as np
        class Mood(enum.Enum):
            CALM = "calm"
        @dataclasses.dataclass
        class Style:
            mood: Mood
            tags: list = dataclasses.field(default_factory=list)
        class Pair(typing.NamedTuple):
            left: int
        class Reply(pydantic.BaseModel):
            text: str = ""
        class Base:
            def greet(self): return "hello"
        size = 2
        class Child(Base):
            size = size
            tone = "plain"
            @property
            def greeting(self): return super().greet() * self.size + self.tone
        Child.tone = "changed"
        ALL = [Style(Mood.CALM, ["x"]), Pair(1), Reply(text="t"), datetime.date(2020, 1, 2), decimal.Decimal("1.10")]
        WEIGHTS = np.array([1, 2], dtype="int8")
        def solve(text): return ALL, Child().greeting, WEIGHTS
    """,
    "type aliases": """
        import typing, pydantic
        from typing import Literal, Optional
        Team = Literal["billing", "tech"]
        Teams, Text, T = Optional[typing.List[Team]], str | None, typing.TypeVar("T")
        Step = typing.Callable[..., tuple["Reply", ...]]
        class Reply(pydantic.BaseModel):
            teams: Teams
        def same(value: T, step: Step = None) -> T: return value
        def solve(text: Text): return same(Reply.model_json_schema()), typing.get_args(Text)
    """,
    "labels from a data frame": """
        import pandas
        column = pandas.Series(["b", "a", "b"])
        LABELS, KINDS, COMMON = column.unique(), column.astype("category").unique(), column.value_counts().index
        def solve(text): return LABELS.tolist(), KINDS.tolist(), COMMON.tolist()
    """,
    "the standard library's small objects": """
        import collections, datetime, logging, re, string, types
        Shot = collections.namedtuple("Shot", "text label", defaults=["x"])
        SHOTS, KEYS, log = [Shot("t")], {"a": 1}.keys(), logging.getLogger("mine")
        PROMPT, fill, find = string.Template("Say $it"), "<{}>".format, re.compile("b").findall
        config = types.SimpleNamespace(since=datetime.datetime(2024, 1, 2, 3))
        def solve(text):
            prompt = PROMPT.substitute(it=fill(text))
            return isinstance(SHOTS[0], Shot), Shot(1), KEYS, log.name, prompt, find(text), config
    """,
    "variables that are gone or have changed since a definition read them": """
        import dataclasses, pydantic
        K = 2
        @dataclasses.dataclass
        class Style:
            k: int = K
        class Reply(pydantic.BaseModel):
            k: int = K
        K = 3
        STEPS = [lambda text, times=times, size=len: size(text) * times for times in (1, 2)]
        def solve(text): return Style(), Reply(), [step(text) for step in STEPS], solve.calls
        solve.calls = 7
    """,
    "two names for one list": """
        SEEN = ALSO = []
        def solve(text):
            SEEN[:] = [text]
            return ALSO
    """,
    "a type hint from the optimizer": """
        from meta_harness import Context
        def solve(text: Context) -> str: return text
    """,
}


@pytest.mark.parametrize("case", CASES)
def test_frozen_code_answers_as_the_live_code_does(case, cells, tmp_path):
    solve = cells(CASES[case]).solve
    assert answer_from_files(solve, tmp_path / "frozen") == repr(solve("a b"))


def test_a_class_that_was_defined_again_is_taken_in_the_version_that_is_used(cells, tmp_path):
    notebook = cells(
        "class Plain:\n    x = 1\nclass Old:\n    def say(self): return 'old'\n",
        "kept = Old\ndef solve(text): return Plain.x, kept().say()",
        "class Plain:\n    x = 2\nclass Old:\n    def say(self): return 'new'\n",
    )
    assert answer_from_files(notebook.solve, tmp_path / "frozen") == "(2, 'old')"


def test_a_class_whose_base_was_defined_again_is_not_given_the_new_base(cells):
    base = "class Base:\n    def say(self): return {}"
    notebook = cells(
        base.format(1), "class Child(Base): pass\ndef solve(text): return Child().say()", base.format(2)
    )
    with pytest.raises(InputError, match=r"`Base`, which stands for two .* Run the cells"):
        frozen(notebook.solve)


def test_ipythons_magics_wrappers_and_tracebacks_stay_out_of_the_way():
    code = """
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
        from meta_harness import InputError
        from meta_harness.api.python_code import frozen_harness
        shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        def show(*cells):
            for cell in cells:
                shell.run_cell(cell, store_history=True)
            try:
                print(frozen_harness(shell.user_ns["kept"]).files["harness.py"].decode())
            except InputError as error:
                print(error)
        timed = "%%time\\n%pwd\\ndef solve(ctx, problem): return {!r}"
        show(timed.format("first"), "kept = solve", timed.format("second"))
        show("def kept(ctx, problem):\\n    %time 1")
        show("def kept(ctx, problem): display(problem)")
        shell.run_cell("def reads(ctx, problem): return open(problem).read()")
        print(list(frozen_harness(shell.user_ns["reads"]).files))
        shell.run_cell("import meta_harness; meta_harness.Sweep('nowhere')")
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, check=True
    )
    assert "return 'first'" in done.stdout
    assert "`kept` uses a magic or a shell command" in done.stdout
    assert "`kept` uses `display`" in done.stdout
    assert "['harness.py']" in done.stdout
    assert "InputError: nowhere is not a sweep" in done.stdout and "Traceback" not in done.stdout


def test_the_users_own_modules_are_frozen_with_only_what_is_used(cells, tmp_path):
    write_folder(
        tmp_path,
        {
            "my_tools/__init__.py": b"NAME = 'tools'\n",
            "my_tools/text.py": b"SUFFIX = '!'\nROWS = ['unused row']\ndef loud(t): return t + SUFFIX\n",
            "my_other.py": b"SUFFIX = '?'\ndef ask(t): return t + SUFFIX\n",
            "my_late.py": b"def late(t): return t + '.'\n",
        },
    )
    notebook = cells("""
        import my_tools.text
        from my_other import ask
        def solve(text):
            from my_late import late
            return my_tools.NAME, my_tools.text.loud(text), ask(text), late(text)
    """)
    assert answer_from_files(notebook.solve, tmp_path / "frozen") == "('tools', 'a b!', 'a b?', 'a b.')"
    assert b"unused row" not in b"".join(frozen(notebook.solve)[1].values())


def test_the_source_reads_as_it_was_written(cells):
    notebook = cells(
        "from typing import Literal\nfrom sklearn.svm import LinearSVC",
        "from meta_harness.blocks.answers import read_answer",
        'SHOTS: Literal[1, 2, 4] = 2\nPROMPT = "Say:\\n" + "it"\nUNUSED = 1',
        "def solve(text):\n    # Why.\n    return read_answer(PROMPT * SHOTS, LinearSVC)",
    )
    assert frozen(notebook.solve)[1]["main.py"].decode() == (
        "from blocks.answers import read_answer\nfrom sklearn.svm import LinearSVC\nfrom typing import Literal\n\n"
        'PROMPT = """Say:\nit"""\nSHOTS: Literal[1, 2, 4] = 2\n\n\n'
        "def solve(text):\n    # Why.\n    return read_answer(PROMPT * SHOTS, LinearSVC)\n"
    )


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("import anthropic; thing = anthropic.Anthropic(api_key='k')", "anthropic.Anthropic.*ctx.model"),
        ("import pandas; thing = pandas.DataFrame()", "pandas.DataFrame.*hidden rows"),
        ("import threading; thing = {'a': [threading.Lock()]}", "lock, which cannot be written"),
        ("import os; thing = 'Bearer ' + os.environ['MY_API_KEY']", "value of MY_API_KEY"),
        ("thing = 'x' * 300_000", "limit is 200,000.*resources"),
        ("thing = []; thing.append(thing)", "holds itself"),
        ("import contextlib; thing = contextlib.contextmanager(len)", "made by a call to contextlib"),
        ("thing = eval('lambda: 1')", "no source"),
        ("from meta_harness import Grade as thing", "part of the optimizer"),
        ("class thing:\n    def a(self): pass\nthing.a = lambda self: 2", "given its a after"),
        ("def make():\n n = 0\n def f():\n  nonlocal n\n return f\nthing = make()", "nonlocal"),
    ],
)
def test_what_cannot_be_frozen_is_named_with_the_way_to_it(setup, words, cells, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "a-secret-that-is-long")
    notebook = cells(setup, "def helper(): return thing\ndef solve(text): return helper()")
    with pytest.raises(
        InputError, match=f"`solve` uses `helper`, which uses `thing`, which .*{words}"
    ) as error:
        frozen(notebook.solve)
    assert "a-secret" not in str(error.value)


TEXTS = st.text(st.sampled_from("a\"\\\n '\r\u2028é"), max_size=8) | st.text(max_size=4)
PLAIN = st.recursive(
    TEXTS | st.none() | st.integers() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(PLAIN)
def test_a_constant_is_read_back_as_it_was(value):
    assert repr(eval(ValueWriter(repr).write(value))) == repr(value)
