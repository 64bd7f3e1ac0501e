"""Finds the source of a live function or class, and makes it say what the live object does.

Defaults and class attributes were computed when the definition ran, and the names in them may have changed since.
Where that is so, the live value is written in their place.
"""

import ast
import builtins
import dataclasses
import inspect
import linecache
import re
import symtable
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from meta_harness.freezing.values import CannotFreeze, is_plain_data

MOST_WRAPPERS = 5

Function = ast.FunctionDef | ast.AsyncFunctionDef
Node = Function | ast.ClassDef | ast.Lambda
Edit = tuple[ast.expr, str]
"""An expression, and the text that takes its place."""


@dataclass(frozen=True)
class LiveDefinition:
    """A `def`, a `class` or a `lambda`, with the file or the cell that holds it."""

    subject: FunctionType | type
    node: Node
    lines: list[str]
    module: str
    namespace: Mapping[str, Any]
    """What its names stand for now: the module's variables, and those of any function around it."""
    is_decorated: bool

    @property
    def name(self) -> str | None:
        return getattr(self.node, "name", None)

    def source(self, name: str, write_value: Callable[[object], str]) -> str:
        """Return a statement for the top level of a file, which defines it under this name."""
        if any(isinstance(node, ast.Nonlocal) for node in ast.walk(self.node)) and _closure(self.subject):
            raise CannotFreeze("changes a variable of the function around it, with `nonlocal`")
        changed = ((node, live) for node, live in self._computed() if not self._still_gives(node, live))
        edits = [(node, write_value(live)) for node, live in changed]
        decorators = getattr(self.node, "decorator_list", []) if self.is_decorated else []
        first = min([self.node.lineno, *(decorator.lineno for decorator in decorators)])
        text = _edited(self.lines, self.node, first, edits)
        if isinstance(self.node, ast.Lambda):
            return f"{name} = ({text})" if "\n" in text else f"{name} = {text}"
        keyword = r"^((?:async\s+)?def|class)\s+\w+"
        return re.sub(keyword, rf"\1 {name}", _dedented(text), count=1, flags=re.MULTILINE)

    def attributes(self) -> dict[str, object]:
        """Return what was assigned to a function after its `def`. What a decorator assigns, it assigns again."""
        if isinstance(self.subject, type) or getattr(self.node, "decorator_list", []):
            return {}
        return {name: value for name, value in vars(self.subject).items() if not name.startswith("__")}

    def _still_gives(self, expression: ast.expr, live: object) -> bool:
        if isinstance(expression, ast.Name):
            # A name that the module lacks is built in, or of the class's body, or was the variable of a loop.
            is_of_class = isinstance(self.subject, type) and not is_plain_data(live)
            otherwise = live if is_of_class else getattr(builtins, expression.id, self)
            return self.namespace.get(expression.id, otherwise) is live
        try:
            return is_plain_data(live) and repr(ast.literal_eval(expression)) == repr(live)
        except (ValueError, TypeError):
            # Other objects, such as a fitted model, can only be made by running the expression again.
            return not is_plain_data(live)

    def _computed(self) -> Iterator[tuple[ast.expr, object]]:
        """Yield each expression that was computed when the definition ran, with the value that it gave."""
        if not isinstance(self.node, ast.ClassDef):
            assert isinstance(self.subject, FunctionType)
            yield from _defaults(self.node, self.subject)
            return
        assert isinstance(self.subject, type)
        for written, base in zip(self.node.bases, self.subject.__bases__, strict=False):
            if isinstance(written, ast.Name) and written.id == base.__name__:
                yield written, base
        yield from _field_defaults(self.node, self.subject)
        for method in _methods(self.subject):
            if node := _node_of(method.__code__, self.node):
                yield from _defaults(node, method)
        if type(self.subject) is type and not dataclasses.is_dataclass(self.subject):
            yield from _attributes(self.node, self.subject)


def definition_of(value: object, name: str) -> LiveDefinition | None:
    """Return None for a value that no definition makes. `name` is the variable that holds it."""
    if isinstance(value, type):
        return _class_definition(value)
    for depth, inner in _wrapped_functions(value):
        if inner.__name__ == name or inner.__globals__.get(inner.__name__) is value:
            with suppress(CannotFreeze):
                found = _function_definition(inner, is_decorated=True)
                if depth <= len(getattr(found.node, "decorator_list", [])):
                    return found
    # A function object is what its `def` makes before any decorator, such as `functools.wraps`, is applied.
    return _function_definition(value, is_decorated=False) if isinstance(value, FunctionType) else None


def names_used(source: str) -> set[str]:
    """Return the variables that the source takes from its module."""

    def in_scope(table: symtable.SymbolTable) -> Iterator[str]:
        for symbol in table.get_symbols():
            # A class body reads `k = k` from the module, although it also binds that name.
            is_outer = symbol.is_global() or (table.get_type() == "class" and symbol.get_name() in copied)
            if is_outer and (symbol.is_referenced() or symbol.is_declared_global()):
                yield symbol.get_name()
        for child in table.get_children():
            yield from in_scope(child)

    copied = {
        node.value.id
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Assign | ast.AnnAssign)
        and isinstance(node.value, ast.Name)
        and node.value.id in _targets(node)
    }
    return set(in_scope(symtable.symtable(source, "<frozen>", "exec")))


def _wrapped_functions(value: object, depth: int = 1) -> Iterator[tuple[int, FunctionType]]:
    """Yield the functions that decorators may have wrapped to make this value, with the number of wrappers."""
    if depth > MOST_WRAPPERS:
        return
    if wrapped := inspect.getattr_static(value, "__wrapped__", None):
        inside = [wrapped]
    else:
        inside = list(_closure(value).values()) if isinstance(value, FunctionType) else []
    for inner in filter(callable, inside):
        if isinstance(inner, FunctionType):
            yield depth, inner
        yield from _wrapped_functions(inner, depth + 1)


def _closure(subject: FunctionType | type) -> dict[str, Any]:
    variables = {}
    for function in _methods(subject) if isinstance(subject, type) else [subject]:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                variables[name] = cell.cell_contents
    variables.pop("__class__", None)
    return variables


def _methods(cls: type) -> Iterator[FunctionType]:
    """Yield the functions that were written in the body of the class."""
    for member in vars(cls).values():
        # A property, a class method and a static method each hold their function.
        outer = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        for function in (outer, *(inner for _, inner in _wrapped_functions(outer))):
            if isinstance(function, FunctionType) and _is_written_in(function, cls):
                yield function


def _is_written_in(function: FunctionType, cls: type) -> bool:
    return function.__code__.co_qualname.startswith(f"{cls.__qualname__}.")


def _function_definition(function: FunctionType, *, is_decorated: bool) -> LiveDefinition:
    lines = _lines_of(function)
    if not (node := _node_of(function.__code__, _parsed(lines))):
        raise _without_source()
    module = function.__globals__.get("__name__", "__main__")
    return LiveDefinition(
        function, node, lines, module, function.__globals__ | _closure(function), is_decorated
    )


def _class_definition(cls: type) -> LiveDefinition:
    method = next(_methods(cls), None)
    namespace = (
        method.__globals__ if method else vars(sys.modules.get(cls.__module__, sys.modules["__main__"]))
    )
    # With no method to say where the class is, its latest definition is taken for the live one.
    for lines in [_lines_of(method)] if method else _cells_of(namespace):
        for node in reversed(list(ast.walk(_parsed(lines)))):
            if not isinstance(node, ast.ClassDef) or node.name != cls.__name__:
                continue
            if method is None or _node_of(method.__code__, node):
                return LiveDefinition(cls, node, lines, cls.__module__, namespace | _closure(cls), True)
    raise _without_source()


def _without_source() -> CannotFreeze:
    return CannotFreeze(
        "has no source that can be found",
        "Define it in a file or in a notebook's cell, and run that again if you have changed it.",
    )


def _node_of(code: CodeType, within: ast.AST) -> Function | ast.Lambda | None:
    """Return the definition that was compiled to this code. Lambdas on one line are told apart by their columns."""
    places = [
        (line, column)
        for line, _, column, end in code.co_positions()
        if line and column is not None and (column, end) != (0, 0)
    ]
    found: Function | ast.Lambda | None = None
    for node in ast.walk(within):
        if isinstance(node, Function) and node.name == code.co_name:
            if min(each.lineno for each in (node, *node.decorator_list)) == code.co_firstlineno:
                return node
        elif (
            isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and code.co_firstlineno == node.lineno
        ):
            start, end = (node.body.lineno, node.body.col_offset), (node.end_lineno, node.end_col_offset)
            if not found and all(start <= place <= end for place in places):
                found = node
    return found


def _defaults(node: Function | ast.Lambda, function: FunctionType) -> Iterator[tuple[ast.expr, object]]:
    yield from zip(node.args.defaults, function.__defaults__ or (), strict=False)
    for argument, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        if default:
            yield default, (function.__kwdefaults__ or {})[argument.arg]


def _targets(node: ast.Assign | ast.AnnAssign) -> list[str]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _field_defaults(node: ast.ClassDef, cls: type) -> Iterator[tuple[ast.expr, object]]:
    """Yield the defaults that a data class or a pydantic model took from variables."""
    fields = vars(cls).get("__dataclass_fields__") or vars(cls).get("__pydantic_fields__") or {}
    for statement in node.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.value, ast.Name):
            defaults = (fields[name].default for name in _targets(statement) if name in fields)
            yield from ((statement.value, default) for default in defaults if is_plain_data(default))


def _attributes(node: ast.ClassDef, cls: type) -> Iterator[tuple[ast.expr, object]]:
    live = vars(cls)
    written = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    written |= {each.name for each in ast.walk(node) if isinstance(each, Function | ast.ClassDef)}
    replaced = {
        each.name
        for each in node.body
        if isinstance(each, Function) and isinstance(method := live.get(each.name), FunctionType)
        if not each.decorator_list and not _is_written_in(method, cls)
    }
    for name in live:
        if not name.startswith("_") and (name not in written or name in replaced):
            raise CannotFreeze(
                f"was given its {name} after it was defined", "Put that into the class itself."
            )
    for statement in node.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            yield from ((statement.value, live[name]) for name in _targets(statement)[:1] if name in live)


def _edited(lines: list[str], node: Node, first_line: int, edits: list[Edit]) -> str:
    """Return the node's text with the edits made. The parser counts columns in bytes."""
    encoded = [line.encode() for line in lines]

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, encoded[: (line or 1) - 1])) + (column or 0)

    text = b"".join(encoded)
    if isinstance(node, ast.Lambda):
        start, end = offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)
    else:
        start, end = offset(first_line, 0), offset((node.end_lineno or 0) + 1, 0)
    text = text[:end]
    for old, new in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        before, after = offset(old.lineno, old.col_offset), offset(old.end_lineno, old.end_col_offset)
        text = text[:before] + new.encode() + text[after:]
    return text[start:].decode().rstrip()


def _dedented(text: str) -> str:
    """Unlike `textwrap.dedent`, this leaves the lines within a string as they are: they may be a prompt."""
    indent = text[: len(text) - len(text.lstrip())]
    if not indent:
        return text
    strings = (
        n for n in ast.walk(ast.parse(f"if True:\n{text}")) if isinstance(n, ast.Constant | ast.JoinedStr)
    )
    within_strings = {line for node in strings for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)}
    lines = enumerate(text.split("\n"), 2)
    return "\n".join(
        line if number in within_strings else line.removeprefix(indent) for number, line in lines
    )


def _lines_of(function: FunctionType) -> list[str]:
    """Return the lines of the file or the notebook's cell in which the function was written.

    Under `%%time`, a function names no file. Its cell is then the one that compiles to the same code.
    """
    code, namespace = function.__code__, function.__globals__
    if lines := linecache.getlines(code.co_filename, namespace):
        return lines
    for cell in _cells_of(namespace):
        with suppress(SyntaxError):
            if code in _code_within(compile("".join(cell), code.co_filename, "exec", dont_inherit=True)):
                return cell
    return []


def _cells_of(namespace: Mapping[str, Any]) -> Iterator[list[str]]:
    """Yield the lines of a module's file, and then of each cell that IPython keeps in `In`, the latest first."""
    yield linecache.getlines(namespace.get("__file__", ""), dict(namespace))
    for cell in reversed(namespace.get("In", [])):
        yield _without_cell_magic(cell, namespace).splitlines(keepends=True)


def _parsed(lines: list[str]) -> ast.Module:
    try:
        return ast.parse("".join(lines))
    except SyntaxError:
        return ast.Module([], [])


def _without_cell_magic(cell: str, namespace: Mapping[str, Any]) -> str:
    """IPython keeps a cell that begins with `%%` as a call, whose last argument is the rest of the cell."""
    if cell.startswith("get_ipython().run_cell_magic("):
        match _parsed([cell]).body:
            case [ast.Expr(ast.Call(args=[_, _, ast.Constant(str(body))]))]:
                return str(namespace["get_ipython"]().transform_cell(body))
    return cell


def _code_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_within(constant)
