import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from meta_harness.blocks.bm25 import BM25
from meta_harness.blocks.retrieval import WORD, Examples, Index
from meta_harness.runtime.context import Example


@pytest.mark.parametrize("kind", [Index, BM25])
def test_chinese_text_is_found_without_spaces(kind):
    index = kind(["今天天气很好", "被告人盗窃了一辆自行车", "我想买一本书"])
    assert index.nearest("他盗窃手机", 1) == [1]


@pytest.mark.parametrize("kind", [Index, BM25])
def test_an_empty_index_finds_nothing(kind):
    assert kind([]).nearest("anything", 3) == []


@pytest.mark.parametrize(
    ("by", "options"),
    [
        ("words", {"token_pattern": WORD.pattern, "ngram_range": (1, 2)}),
        ("characters", {"analyzer": "char_wb", "ngram_range": (2, 5)}),
    ],
)
def test_the_similarities_are_those_of_scikit_learn(by, options):
    texts = [
        "The cat, the CAT and a hat.",
        "",
        "A dog\tsat  on it",
        "我想买一本书 a",
        "Écoute: the dog!",
        " ",
    ]
    vectorizer = TfidfVectorizer(sublinear_tf=True, **options)
    rows, index = vectorizer.fit_transform(texts), Index(texts, by)
    for query in [*texts, "the the dog sat on a heron", "买书", "zzz"]:
        expected = (vectorizer.transform([query]) @ rows.T).toarray()[0]
        assert index.similarities(query) == pytest.approx(expected, abs=1e-12)


def test_texts_without_a_word_are_all_equally_far():
    assert Index(["", " "]).similarities("anything") == [0, 0]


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
