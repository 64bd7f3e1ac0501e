import pytest

from meta_harness.blocks.thinking import without_thinking


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("\n  no tags, so nothing changes ", "\n  no tags, so nothing changes "),
        ("<think>ham?</think>\n\nspam", "spam"),
        ("ham, or not?</think>spam", "spam"),
        ("spam<THINKING>or ham?</THINKING>", "spam"),
        ("<think>a</think>sp<think>b<think>c</think>am", "spam"),
        ("<think>a</think>ham?</think>spam", "spam"),
        ("<think>it is spam, but let me", ""),
        ("spam <think>or is it", ""),
        ("<think>indent it</think>\n    return 1", "    return 1"),
    ],
)
def test_thinking_is_no_part_of_an_answer(reply, answer):
    assert without_thinking(reply) == answer
