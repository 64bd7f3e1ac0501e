import pytest

from meta_harness.blocks.bm25 import BM25
from meta_harness.blocks.retrieval import Examples, Index
from meta_harness.runtime.context import Example


@pytest.mark.parametrize("kind", [Index, BM25])
def test_chinese_text_is_found_without_spaces(kind):
    index = kind(["今天天气很好", "被告人盗窃了一辆自行车", "我想买一本书"])
    assert index.nearest("他盗窃手机", 1) == [1]


@pytest.mark.parametrize("kind", [Index, BM25])
def test_an_empty_index_finds_nothing(kind):
    assert kind([]).nearest("anything", 3) == []


def test_bm25_tells_a_latex_command_from_the_word():
    index = BM25(["Find the sum of x", r"Find \sum of x", ""])
    assert index.nearest(r"\sum", 3) == [1]
    assert index.nearest("unheard words", 3) == []


def test_bm25_ranks_rare_words_first_and_breaks_ties_by_position():
    assert BM25(iter(["the cat", "the dog", "the cat", "a heron"])).nearest("the heron", 3) == [3, 0, 1]


def test_examples_accumulate_and_leave_out_rows_without_a_target():
    examples = Examples()
    examples.add([Example("red apple", "fruit"), Example("green pear", None)])
    examples.add([Example("green leek", "vegetable")])
    assert [example.target for example in examples.nearest("green pear")] == ["vegetable", "fruit"]
