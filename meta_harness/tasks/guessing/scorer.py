"""Chooses a scorer from the rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from meta_harness.records.base import column_key
from meta_harness.records.errors import InputError
from meta_harness.records.task import TaskSpec
from meta_harness.scorers.base import Scorer
from meta_harness.scorers.number import NumberOptions
from meta_harness.scorers.registry import scorer_class, scorer_for
from meta_harness.scorers.structures import read_structure
from meta_harness.tasks import choices, item_tests
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataRow, cell_text
from meta_harness.tasks.guessing.guess import Guess
from meta_harness.tasks.items import lists_in, make_items
from meta_harness.tasks.unplaced import UnplacedItem

OWN_SCORER = "scorer.py:score"

_MOST_NUMERIC_LABELS = 12
_LEAST_SHARE_OF_NUMBERS = 3 / 4
"""A stray `n/a` among numbers is then reported, and does not have all of them compared as text."""
_LEAST_ROWS_TO_JUDGE = 20
"""With fewer rows, labels need not repeat, and cannot be told from free text."""
_LONGEST_PHRASE = 15
"""In words. Few answers that are longer have only one right wording."""
_OPTION_LISTS = ("choices", "options", "endings", "answerchoices", "candidates")
_OPTION_COLUMN = re.compile(r"(option|opt|op|choice|answer|ending|sol|)([a-j]|\d)")
_LATEX = re.compile(r"\\(?:[dt]?frac|sqrt|boxed|pi|left|cdot|times|infty|circ|begin\{[pb]?matrix)(?![a-z])")
_SPECIAL_FORMS = {
    "choice": "the letter of the right option",
    "python_tests": "Python code",
    "token_f1": "a short phrase",
}
_LEAST_SHARE_OF_LABELS = 1 / 3
_SEPARATORS = ";|,"
_SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops]|\[[^\]\s]+\]|[-=#/\\().%\d])+")


def guess_scorer(rows: Sequence[DataRow], definition: Definition, name: str | None) -> Guess:
    """`name` is the scorer that the user chose, for which only the further keys are guessed."""
    guess = _by_columns(rows, definition, name) or _by_targets(rows, definition, name)
    if guess.keys["scorer"] == "json":
        guess = guess._replace(form=_json_form(rows, definition))
    form = guess.form or _SPECIAL_FORMS.get(guess.keys["scorer"], "")
    return Guess(guess.keys, "" if name else guess.why, form)


def _by_columns(rows: Sequence[DataRow], definition: Definition, name: str | None) -> Guess | None:
    """Recognise options and tests."""
    if definition.choices:
        return Guess({"scorer": name or choices.SCORER}, "each row has options")
    suggests_tests = not name and (
        definition.tests or item_tests.likely_tests_column(rows, definition.target)
    )
    if name == item_tests.SCORER or suggests_tests:
        filled = item_tests.with_tests_column(
            definition.model_copy(update={"scorer": item_tests.SCORER}), rows
        )
        keys = {"scorer": item_tests.SCORER, "tests": filled.tests, "target": filled.target}
        return Guess(keys, f"{filled.tests!r} holds Python tests")
    if name not in (None, choices.SCORER) or not definition.target:
        return None
    for columns in _possible_options(rows, definition):
        trial = definition.model_copy(update={"choices": columns})
        try:
            choices.read_questions(rows, trial)
        except choices.NoOptions as error:
            first = rows[:_LEAST_ROWS_TO_JUDGE]
            if sum(_is_question(row, trial) for row in first) >= len(first) / 2:
                raise InputError(
                    f"{error} If these are no multiple-choice items, give `--scorer exact`."
                ) from None
            continue
        where = f"in {', '.join(map(repr, columns))}" if columns else "lettered in the input"
        named = columns[0] if len(columns) == 1 else list(columns)
        return Guess(
            {"scorer": choices.SCORER, "choices": named}, f"each target names one of the options {where}"
        )
    return None


def _is_question(row: DataRow, definition: Definition) -> bool:
    try:
        choices.read_questions([row], definition)
    except InputError as error:
        # One row alone often leaves open whether positions count from 0 or from 1.
        return not isinstance(error, choices.NoOptions)
    return True


def _possible_options(rows: Sequence[DataRow], definition: Definition) -> Iterator[tuple[str, ...]]:
    names = [name for name in rows[0].cells if name != definition.target]
    yield from ((name,) for name in names if column_key(name.rpartition(".")[2]) in _OPTION_LISTS)
    numbered: dict[str, list[str]] = {}
    for name in sorted(names, key=column_key):
        if found := _OPTION_COLUMN.fullmatch(column_key(name)):
            numbered.setdefault(found[1], []).append(name)
    for stem, columns in numbered.items():
        # Two inputs named a and b are more often a pair to compare than two options.
        if len(columns) > (1 if stem else 2) and not set(definition.input) <= set(columns):
            yield tuple(columns)
    yield ()


def _by_targets(rows: Sequence[DataRow], definition: Definition, name: str | None) -> Guess:
    cells = [row.cells.get(definition.target or "") for row in rows]
    is_label_set = _are_label_sets(lists_in(cells))
    chosen = scorer_class(name or OWN_SCORER)
    if name and not (chosen.uses_judge or chosen.runs_task_code):
        return Guess({"scorer": name, "scorer_options": chosen.starter_options or _options_for(name, cells)})
    # A scorer whose options are not known yet cannot read the targets, so a plain one does.
    plain = scorer_for(TaskSpec(name="", description="", scorer="token_f1" if [] in cells else "exact"))
    items = make_items(rows, definition, plain)
    if not name and any(item.target is not None for item in items):
        if spans := _spans(items) if [] in cells else None:
            return spans._replace(form=f"a short phrase, or with `{plain.no_answer}` if there is none")
        if is_label_set:
            return Guess({"scorer": "label_set"}, "the targets are lists whose entries recur in other lists")
        _refuse_squad_answers(items[0], definition)
        return _likely_scorer(items, plain)
    list_target = None
    if chosen.uses_judge and is_label_set:
        list_target = "whole"
    elif chosen.runs_task_code and not is_label_set and any(item.accepted for item in items):
        list_target = "any"
    keys = {
        "scorer": name or OWN_SCORER,
        "list_target": list_target,
        "scorer_options": chosen.starter_options,
    }
    return Guess(keys, "there are no targets; write your rule in scorer.py")


def _refuse_squad_answers(item: UnplacedItem, definition: Definition) -> None:
    if re.search(r'"answer_start":', item.target or "") and re.search(r'"text":', item.target or ""):
        raise InputError(
            f"{item.source}: {definition.target!r} holds the answers' texts and their positions. To score the texts, "
            f"give `--target {definition.target}.text`. To score both, give `--scorer json`."
        )


def _options_for(name: str, cells: Sequence[object]) -> object:
    """Return the options that the targets need, under a scorer that the user chose."""
    if not all(type(cell) is str for cell in cells):
        return None
    texts = list(map(cell_text, cells))
    guess = None
    if name == "number":
        guess = _numbers(texts)
    elif name == "label_set":
        guess = _joined_labels(texts)
    return guess.keys.get("scorer_options") if guess else None


def _likely_scorer(items: Sequence[UnplacedItem], plain: Scorer) -> Guess:
    """A few numbers that repeat, such as ratings, are labels. So are codes with leading zeros."""
    answers = [answer for item in items for answer in item.right_answers]
    distinct = set(answers)
    structures = [read_structure(answer.strip()) for answer in distinct]
    if all(map(_holds_fields, structures)) and any(structures):
        return Guess({"scorer": "json"}, "the targets are JSON objects, which it compares field by field")
    if sum(bool(_LATEX.search(answer)) for answer in distinct) >= len(distinct) / 20:
        return Guess({"scorer": "math"}, "targets are written in LaTeX", "the final answer inside \\boxed{}")
    varied = len(distinct) > min(_MOST_NUMERIC_LABELS, len(items) / 2)
    codes = any(answer.startswith("0") and answer[1:2].isdigit() for answer in distinct)
    if varied and not codes and (numbers := _numbers(answers)):
        return numbers
    if len(answers) == len(items) and (joined := _joined_labels(answers)):
        return joined
    counts = Counter(item.target for item in items)
    if sum(count == 1 for count in counts.values()) <= len(items) / 2:
        labels = {plain.label_key(target or "") for target in counts}
        return Guess({"scorer": "exact"}, f"the targets are {len(labels):,} labels that repeat")
    return _spans(items) or _free_text(items)


def _holds_fields(value: object) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and all(isinstance(part, dict) for part in value)
    )


def _numbers(answers: Sequence[str]) -> Guess | None:
    distinct = set(answers)
    marked = {"prefix": "####"} if all("####" in answer for answer in distinct) else {}
    with_points, with_commas = (
        sum(
            NumberOptions.model_validate({"decimal": mark, **marked}).read_target(answer) is not None
            for answer in distinct
        )
        for mark in (".", ",")
    )
    if max(with_points, with_commas) < _LEAST_SHARE_OF_NUMBERS * len(distinct):
        return None
    options = marked | ({"decimal": ","} if with_commas > with_points else {})
    why = "each target ends with `####` and a number" if marked else "the targets are numbers that vary"
    return Guess({"scorer": "number", "scorer_options": options}, why, "one number" if marked else "")


def _spans(items: Sequence[UnplacedItem]) -> Guess | None:
    answered = [item for item in items if item.target and item.target != scorer_class("token_f1").no_answer]
    quoted = [item for item in answered if (item.target or "") in item.input]
    has_phrases = any(" " in (item.target or "").strip() for item in quoted)
    is_varied = len({item.target for item in answered}) > len(answered) / 2
    if has_phrases and is_varied and len(quoted) >= 0.8 * len(answered):
        why = "the targets are passages of the input, and an answer may begin or end a word away"
        return Guess({"scorer": "token_f1"}, why, "a short phrase from the text")
    return None


def _free_text(items: Sequence[UnplacedItem]) -> Guess:
    words = fmean(len((item.target or "").split()) for item in items)
    if len(items) < _LEAST_ROWS_TO_JUDGE or words < 2:
        return Guess(
            {"scorer": "exact"},
            "the targets are short answers" if words < 5 else "nothing else fits so few rows",
        )
    is_plain_words = fmean(bool(re.search(r"[=(){};*<>]", item.target or "")) for item in items) < 0.3
    if words <= _LONGEST_PHRASE and is_plain_words:
        return Guess(
            {"scorer": "token_f1"}, "the targets are phrases that seldom repeat, so wordings will differ"
        )
    raise InputError(
        f"The targets are free text or code of about {words:.0f} words, as in {items[0].source}, so the data does "
        "not show how to score an answer. Choose with `--scorer judge` (a model compares the meaning), "
        f"`--scorer token_f1` (shared words), `--scorer exact`, or `--scorer {OWN_SCORER}` (your own rule)."
    )


def _json_form(rows: Sequence[DataRow], definition: Definition) -> str:
    """Harnesses have to be told the fields. Only common ones are named, since a rare one may give a row away."""
    values = [read_structure(cell_text(row.cells.get(definition.target or "")).strip()) for row in rows]
    is_array = any(isinstance(value, list) for value in values)
    objects = [part for value in values for part in (value if isinstance(value, list) else [value])]
    counts = Counter(str(key) for part in objects if isinstance(part, dict) for key in part)
    common = [key for key, count in counts.items() if count >= max(2, len(objects) / 20)][:50]
    kind = "a JSON array of objects" if is_array else "a JSON object"
    return f"{kind} with the fields {', '.join(common)}" if common else "JSON"


def _are_label_sets(lists: Sequence[list[object] | None]) -> bool:
    """Whether the lists in a target column are sets of labels, and not several spellings of one answer.

    Labels combine freely, so they recur in different lists. The spellings of one answer always come together.
    """
    # In a list of numbers the order may matter, and `exact` forgives less.
    if None in lists or not any(type(entry) is str for entries in lists for entry in entries or ()):
        return False
    sets = [frozenset(map(cell_text, entries or ())) for entries in lists]
    different_lists = Counter(entry for entries in set(sets) for entry in entries)
    recurs = [different_lists[entry] > 1 for entries in sets for entry in entries]
    return not all(sets) or sum(recurs) >= _LEAST_SHARE_OF_LABELS * len(recurs)


def _joined_labels(targets: Sequence[str]) -> Guess | None:
    """Recognise targets such as `billing; login`, whose parts also occur alone and in other targets."""
    if all(map(_SMILES.fullmatch, targets)) and any(
        re.search(r"[CcO)]\.[A-Z]", target) for target in targets
    ):
        keys = {"scorer": "label_set", "scorer_options": {"separator": ".", "case_sensitive": True}}
        why = "the targets are molecules in SMILES, whose order does not matter but whose letter case does"
        return Guess(keys, why, 'SMILES joined by "."')
    heading = re.match(r"[^:：\n]{1,20}[:：]", targets[0])
    prefix = heading[0] if heading and all(target.startswith(heading[0]) for target in targets) else ""
    for separator in _SEPARATORS:
        sets = {frozenset(map(str.strip, target.removeprefix(prefix).split(separator))) for target in targets}
        several = [labels for labels in sets if len(labels) > 1]
        alone = {label for labels in sets if len(labels) == 1 for label in labels}
        company = Counter(label for labels in sets for label in labels)
        # In `Paris, France` only one of the parts recurs, so every part has to.
        fitting = [labels for labels in several if all(company[label] > 1 for label in labels)]
        if len(fitting) >= max(2, len(several) / 3) and any(labels & alone for labels in fitting):
            options = {} if separator == "," else {"separator": separator}
            if prefix:
                options["prefix"] = prefix
            why = f"the targets are labels joined by {separator!r}, which recur in other targets"
            form = f'every label that applies, separated by "{separator}"'
            return Guess({"scorer": "label_set", "scorer_options": options}, why, form)
    return None
