import pytest

from meta_harness.blocks.workshop import Workshop

TESTS = [{"arguments": {"n": 2}, "expected": 4}]


def test_a_tool_runs_only_once_it_has_passed_its_tests():
    write, run = Workshop().tools
    assert '"value": 5' in write(name="f", source="def f(n): return n + 3", tests=TESTS)
    assert write(name="f", source="def f(n): return 2 * n", tests=[]).startswith("Error:")
    assert run(name="f", arguments={"n": 5}).startswith("Error:")
    assert "passed" in write(name="f", source="def f(n):\n print('noise')\n return 2 * n", tests=TESTS)
    assert run(name="f", arguments={"n": 5}) == "10"
    assert run(name="f", arguments={"n": None}).startswith("Error: TypeError")


def test_a_failed_rewrite_keeps_the_tool_that_worked():
    write, run = Workshop().tools
    write(name="f", source="def f(n): return 2 * n", tests=TESTS)
    write(name="f", source="def f(n): return 0", tests=TESTS)
    assert run(name="f", arguments={"n": 5}) == "10"


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def f(n) return n", "SyntaxError"),
        ("def g(n): return n", "KeyError"),
        ("def f(n): return {n}", "not JSON serializable"),
        ("import os\ndef f(n): os._exit(1)", "ended without a result"),
    ],
)
def test_broken_source_is_explained(source, complaint):
    assert complaint in Workshop().write_tool("f", source, TESTS)


def test_a_tool_that_never_ends_is_killed():
    assert "did not finish" in Workshop(seconds=0.2).write_tool("f", "while True: pass", TESTS)
