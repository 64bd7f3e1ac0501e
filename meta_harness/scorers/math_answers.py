"""Finds the final answer in a worked solution. It only cuts text: nothing here evaluates any."""

import re

from meta_harness.scorers.math_values import Value, read_formula, read_words
from meta_harness.scorers.numbers import vocabulary
from meta_harness.scorers.numbers.amounts import read_amount
from meta_harness.scorers.numbers.notation import in_one_notation
from meta_harness.scorers.numbers.sentences import Formula, denies, formulas_in, has_words, split_sentences
from meta_harness.scorers.typography import same_length_plain

MOST_CHARACTERS = 5000
"""The longest final answer. If a solution marks none, this much of its end is read."""
MOST_BOXES = 50

_BOX = re.compile(r"\\(?:boxed|fbox)(?: ?\{| (?=\d))")
_BRACE = re.compile(r"\\.|[{}]", re.S)
_MARK = re.compile(r"\banswer(?:\*\*)?(?: is\b:?|:|[* ]*\n)|(?:答案|答え?)(?:[是为は]:?|:)", re.I)
_LISTED = re.compile(r"(?:[a-zA-Z](?:_\S+)? ?=)?[^=]+")
_REMARK = re.compile(r" \((?=[^()]*[^\W\d]{3})[^()]*\)")


def final_answer(text: str) -> Value | None:
    """Return a solution's final answer, or None if it commits to none that can be read.

    That is the last boxes; or else what follows `####` on the last line, or the last `Answer:`; or else the
    conclusion.
    """
    if _BOX.search(text):
        return _boxed_answer(text)
    text = text.strip()
    last_line = text.rpartition("\n")[2]
    if "####" in last_line and not _MARK.search(last_line):
        return _statement(last_line.rpartition("####")[2], is_marked=True)
    marks = list(_MARK.finditer(same_length_plain(text)))
    if not marks:
        return _statement(text, is_marked=False)
    opening = re.split(r"[.!?]\s|\n", text[: marks[-1].start()][-MOST_CHARACTERS:])[-1]
    if denies(opening) or re.search(r"\d,? or (?:the )?$", opening):
        return None
    statement = re.sub(r"^[*\s]+", "", text[marks[-1].end() :]).partition("\n\n")[0]
    return _statement(statement.removesuffix("!"), is_marked=True)


def canonical_answer(answer: str) -> str:
    """Return a text that is equal for the same number, or for the same expression in another layout."""
    value = final_answer(answer)
    return re.sub(r"^[a-z]=", "", value.key) if value else " ".join(answer.split())


def _boxed_answer(text: str) -> Value | None:
    """Read the last box, together with those that form a list with it."""
    contents: list[str] = []
    next_start = len(text)
    for box in reversed(list(_BOX.finditer(text))[-MOST_BOXES:]):
        inside = _inside(text[box.end() : next_start], is_braced=box[0].endswith("{"))
        if contents and (inside is None or not _joins(text[box.end() + len(inside) + 1 : next_start])):
            break
        if inside is None:
            return None
        contents.insert(0, inside)
        next_start = box.start()
    if re.search(r"(?:\bnot|n't|\\neq?|≠)[\s$\\(]*$", text[max(0, next_start - 20) : next_start]):
        return None
    return _statement(
        ", ".join(" ".join(inside.split()) for inside in dict.fromkeys(contents)), is_marked=True
    )


def _inside(rest: str, *, is_braced: bool) -> str | None:
    """Return the content of a box, given the text after its opening, or None if the box is never closed."""
    if not is_braced:
        return re.split(r"[\s$]", rest, maxsplit=1)[0]
    depth = 1
    for brace in _BRACE.finditer(rest):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return rest[: brace.start()]
    return None


def _joins(gap: str) -> bool:
    """Whether the text between two boxes makes them entries of one list."""
    if len(gap) > 100:
        return False
    gap = in_one_notation(gap.replace("$", " "))
    if re.fullmatch(r"[\s,;*-]*(?:\w(?:_\S+)? ?=)?", gap):
        return True
    return not re.search(r"\.\s", gap) and bool(re.search(vocabulary.CONJUNCTION, gap))


def _statement(text: str, *, is_marked: bool) -> Value | None:
    """Read the answer in a text. `is_marked` says that a box or a marker has named the text as the answer."""
    if len(text) > MOST_CHARACTERS:
        if is_marked or "\n" not in text[-MOST_CHARACTERS:]:
            return None
        text = text[-MOST_CHARACTERS:].partition("\n")[2]
    if emphasized := _emphasized(text):
        return emphasized
    text = in_one_notation(text)
    if re.search(r"\\begin\{(?!align|equation|gather)", text):
        text = text.replace("\n", " ")
    sentences = split_sentences(re.sub(r"\\(?:begin|end)\{(?:align|equation|gather)\w*\*?\}", "", text))
    if not sentences:
        return None
    if re.fullmatch(r"[-\d]+ [a-z]{2}", text) and not read_amount(text):
        return read_formula(text)  # Two letters that name no unit are variables.
    if not has_words(text) and all(map(_LISTED.fullmatch, sentences)):
        return read_formula(", ".join(sentences))
    return _conclusion(sentences, is_marked=is_marked) or _in_words(text)


def _in_words(text: str) -> Value | None:
    """Read an answer with no formula: "even" in "The function is even.", or else the text as it stands."""
    named = re.fullmatch(r"([^\d.]*) (?:is|equals) ([^\d.]+?) ?\.?", text)
    if not named or denies(named[1]) or vocabulary.ALTERNATIVE.search(text):
        return read_words(text)
    return read_words(named[2]) if has_words(named[2]) else read_formula(named[2])


def _emphasized(text: str) -> Value | None:
    """Read the one number in bold on the last line, as in "She earns **$18** in 2 days"."""
    last_line = text.strip().rpartition("\n")[2]
    bold = [part for part in re.findall(r"\*\*([^*]+)\*\*", last_line) if re.search(r"\d", part)]
    sentences = split_sentences(in_one_notation(last_line))
    if len(bold) != 1 or not sentences or _casts_doubt(sentences[-1]):
        return None
    in_bold = [formula.text for formula in formulas_in(in_one_notation(bold[0]).removesuffix("."))]
    formulas = [formula for formula in formulas_in(sentences[-1]) if [formula.text] == in_bold]
    return read_formula(formulas[0].text) if len(formulas) == 1 and formulas[0].is_asserted else None


def _conclusion(sentences: list[str], *, is_marked: bool) -> Value | None:
    """Read the first sentence if it is a marked answer or a bare number, and else the last one with a formula."""
    places = [place for place, sentence in enumerate(sentences) if formulas_in(sentence)]
    if not places:
        return None
    is_numbered_step = sentences[0] == "1" and (not is_marked or "2" in sentences)
    is_bare = read_amount(_REMARK.sub("", sentences[0])) is not None
    comes_first = places[0] == 0 and (is_marked or is_bare) and not is_numbered_step
    place = 0 if comes_first else places[-1]
    if _casts_doubt(". ".join(sentences[place + 1 :])):
        return None
    return _sentence_value(sentences[place])


def _casts_doubt(remark: str) -> bool:
    offers_another = vocabulary.DOUBT.search(remark) and re.search(r"\d", remark)
    return bool(offers_another or vocabulary.RETRACTION.search(remark))


def _sentence_value(sentence: str) -> Value | None:
    if has_words(sentence):
        if any(map(_casts_doubt, _REMARK.findall(sentence))):
            return None
        without_remarks = _REMARK.sub(lambda remark: "" if has_words(remark[0]) else remark[0], sentence)
        sentence = re.sub(r"^[-*] (?=[^\W\d]{2})", "", without_remarks)
    formulas = formulas_in(sentence)
    if len(formulas) > 1:
        formulas = _result(formulas, sentence)
    if len(formulas) != 1 or not formulas[0].is_asserted:
        return None
    return read_formula(formulas[0].text)


def _result(formulas: list[Formula], sentence: str) -> list[Formula]:
    """Of several formulas in a sentence, return the one that it gives as its result, or else all of them."""
    first, last = formulas[0], formulas[-1]
    values = [read_formula(formula.text) for formula in formulas]
    if all(value and value == values[0] for value in values):
        return [last] if all(formula.is_asserted for formula in formulas[1:]) else formulas
    if vocabulary.ALTERNATIVE.search(sentence):
        return formulas
    reason = re.search(r"\b(?:because|since)\b", first.after)
    if reason and not re.search(r"\d", first.after[: reason.start()]):
        return [first._replace(after=first.after[: reason.start()])]
    # In "she scored 4 + 5 = 9 points in 40 minutes", the calculation has the result.
    calculations = [formula for formula in formulas if "=" in formula.text]
    if calculations and not re.search(r"[,;] |\b(?:and|but|so|then)\b", calculations[-1].after):
        return calculations[-1:]
    return [last] if _is_given_as_result(last) else formulas


def _is_given_as_result(last: Formula) -> bool:
    """Whether a formula has an equals sign, follows a verb such as "is", or is the only one of the main clause."""
    if "=" in last.text:
        return True
    if re.search(r"\d.* and\b", last.before):
        return False
    clause = last.before.rpartition(", ")[2]
    is_main_clause = len(clause.split()) > 1 and not re.search(r"\d|^(?:for|in|at|with|after|if)\b", clause)
    return is_main_clause or bool(vocabulary.LINK.search(last.before[-60:]))
