"""Writes a function or a class to a file, with all that it uses: imports, constants and other definitions.

What comes from another of the user's modules goes to a file with that module's name, which holds only what is used.
"""

import ast
import builtins
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FunctionType, ModuleType
from typing import Any, Literal, get_args, get_origin

from meta_harness.freezing import imports
from meta_harness.freezing.definitions import LiveDefinition, definition_of, names_used
from meta_harness.freezing.values import (
    CannotFreeze,
    ValueWriter,
    is_known_by_name,
    is_made_by_expression,
    is_plain_data,
)
from meta_harness.records.base import Files
from meta_harness.records.errors import InputError

MOST_CONSTANT_CHARACTERS = 200_000
POSTPONED_ANNOTATIONS = "from __future__ import annotations"
NOTEBOOK_ONLY = {"get_ipython": "a magic or a shell command", "display": "`display`"}


class FrozenModule:
    """One file that is being written. Each statement is added after those that it depends on."""

    def __init__(self) -> None:
        self.bound: dict[str, object] = {}
        self.imports: set[str] = set()
        self.statements: list[str] = []

    def free_name(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self.bound:
            number += 1
            name = f"{wanted}_{number}"
        return name

    def text(self) -> str:
        ordered = sorted(self.imports, key=lambda line: (line != POSTPONED_ANNOTATIONS, line[0] == "f", line))
        text, was_block = "\n".join(ordered), False
        for number, statement in enumerate(self.statements):
            is_block = statement.startswith(("def ", "async ", "class ", "@"))
            gap = "\n\n\n" if is_block or was_block else "\n" if number else "\n\n"
            text, was_block = text + gap + statement, is_block
        return text.lstrip("\n") + "\n"


class Freezer:
    """Freezes code into the file `main`. `role` names the code in errors, as in "the scorer"."""

    def __init__(self, main: str, role: str) -> None:
        self.main = FrozenModule()
        self._main_file, self._role = main, role
        self._modules = {"__main__": self.main}
        self._path: list[str] = []
        """The names that have led to the one that is being frozen."""
        self._has_entry = False

    def add(self, value: object, name: str) -> str:
        """Freeze a function or a class, and return its name in the main file. `name` is for one that has none."""
        own = getattr(value, "__name__", "")
        if not self._has_entry and not imports.library_import(value, name):
            self._has_entry = True
            with suppress(CannotFreeze):
                if definition := definition_of(value, own):
                    self._modules[definition.module] = self.main
        return self._name_in(self.main, value, own if own.isidentifier() else name)

    def files(self) -> Files:
        files = {self._main_file: self.main.text().encode()}
        for name, module in self._modules.items():
            if module is not self.main:
                is_package = any(other.startswith(f"{name}.") for other in self._modules)
                path = name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
                if path in files:
                    raise InputError(f"{self._role} uses your module {name}, whose name is taken. Rename it.")
                files[path] = module.text().encode()
        return files

    def _name_in(self, module: FrozenModule, value: object, wanted: str = "") -> str:
        """Return a name by which the module knows the value, which is bound there if need be."""
        own = getattr(value, "__name__", "")
        if getattr(builtins, own, None) is value:
            return own
        if known := [name for name, bound in module.bound.items() if bound is value]:
            return known[0]
        name = module.free_name(wanted or (own if own.isidentifier() else "function"))
        self._bind(module, name, value, {})
        return name

    def _bind(self, module: FrozenModule, name: str, value: object, namespace: Mapping[str, Any]) -> None:
        """Make `name` stand for `value` in the module. `namespace` is where the name was found."""
        with self._following(name):
            if name in module.bound:
                if module.bound[name] is not value:
                    raise CannotFreeze(
                        "stands for two different things in that code",
                        "Run the cells that use it again, or rename one of the two.",
                    )
                return
            same = [other for other, bound in module.bound.items() if bound is value]
            module.bound[name] = value
            if not is_plain_data(value) and (statement := imports.library_import(value, name)):
                module.imports.add(statement)
            elif isinstance(value, ModuleType):
                self._module(value.__name__)
                module.imports.add(imports.import_module_as(value.__name__, name))
            elif same and (callable(value) or type(value).__hash__ is None):
                module.statements.append(f"{name} = {same[0]}")
            elif definition := _own_definition(value, name):
                self._define(module, name, value, definition)
            else:
                self._assign(module, name, value, namespace)

    @contextmanager
    def _following(self, name: str) -> Iterator[None]:
        self._path.append(name)
        try:
            yield
        except RecursionError:
            raise self._error(CannotFreeze("holds itself, which cannot be written as source")) from None
        except CannotFreeze as error:
            raise self._error(error) from None
        finally:
            self._path.pop()

    def _error(self, error: CannotFreeze) -> InputError:
        first, *used = dict.fromkeys(self._path)
        chain = f"`{first}`" + "".join(f" uses `{name}`, which" for name in used)
        return InputError(f"{self._role} cannot be frozen: {chain} {error.problem}. {error.advice}".strip())

    def _module(self, name: str) -> FrozenModule:
        if name.partition(".")[0] == imports.OPTIMIZER:
            raise _part_of_optimizer()
        if self._modules.get(name) is self.main:
            raise CannotFreeze("is the module that holds that code", "Use its names without the module's.")
        return self._modules.setdefault(name, FrozenModule())

    def _writer(self, module: FrozenModule) -> ValueWriter:
        return ValueWriter(lambda value: self._name_in(module, value))

    def _assign(self, module: FrozenModule, name: str, value: object, namespace: Mapping[str, Any]) -> None:
        if is_known_by_name(value):
            raise CannotFreeze("is neither in a library nor a function of its own", "Wrap it in a function.")
        writer, annotation = self._writer(module), ""
        # An option such as `SHOTS: Literal[1, 2, 4] = 2` stays one that `knobs` and `tune` can search.
        if get_origin(declared := namespace.get("__annotations__", {}).get(name)) is Literal:
            choices = ", ".join(map(writer.write, get_args(declared)))
            annotation = f": {self._name_in(module, Literal, 'Literal')}[{choices}]"
        text = writer.write(value)
        if len(text) > MOST_CONSTANT_CHARACTERS:
            raise CannotFreeze(
                f"takes {len(text):,} characters as source, and the limit is {MOST_CONSTANT_CHARACTERS:,}",
                "Save it to a file, and name that in the task's `resources`.",
            )
        module.statements.append(f"{name}{annotation} = {text}")

    def _define(self, module: FrozenModule, name: str, value: object, definition: LiveDefinition) -> None:
        if definition.module not in self._modules and imports.is_library(definition.module):
            # A file with that module's name would hide the library itself.
            raise CannotFreeze(
                f"was made by a call to {definition.module.partition('.')[0]}",
                "Make that call inside your function, or write it as a decorator.",
            )
        home = self._modules.setdefault(definition.module, FrozenModule())
        if home not in (module, self.main):
            original = self._name_in(home, value, definition.name or name)
            module.imports.add(imports.import_from(definition.module, original, name))
            return
        own = definition.name
        if own and module.bound.setdefault(own, value) is not value:
            own = name  # Another function has its name, as when a wrapper has taken its place.
        source = definition.source(own or name, self._writer(module).write)
        self._bind_names_of(module, source, definition.namespace)
        module.statements.append(source)
        for attribute, part in definition.attributes().items():
            module.statements.append(f"{own or name}.{attribute} = {self._writer(module).write(part)}")
        if own and own != name:
            module.statements.append(f"{name} = {own}")

    def _bind_names_of(self, module: FrozenModule, source: str, namespace: Mapping[str, Any]) -> None:
        tree, needed = ast.parse(source), names_used(source)
        for name in needed & NOTEBOOK_ONLY.keys():
            value = namespace.get(name, getattr(builtins, name, None))
            if str(getattr(value, "__module__", "")).startswith("IPython"):
                raise CannotFreeze(f"uses {NOTEBOOK_ONLY[name]}, which only a notebook has", "Take that out.")
        if type(namespace.get("annotations")).__module__ == "__future__":
            module.imports.add(POSTPONED_ANNOTATIONS)
        for name in sorted(needed & namespace.keys(), key=source.find):
            value = namespace[name]
            if name.startswith("__") or _is_built_in(name, value):
                continue
            if _is_of_optimizer(value) and name not in names_used(f"{POSTPONED_ANNOTATIONS}\n{source}"):
                module.imports.add(POSTPONED_ANNOTATIONS)  # It is only a type hint, such as `ctx: Context`.
                continue
            self._bind(module, name, value, namespace)
            if isinstance(value, ModuleType):
                self._follow_module(module, name, value, tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._follow_import(node, tree)

    def _follow_module(self, module: FrozenModule, name: str, value: ModuleType, tree: ast.AST) -> None:
        """Import the submodules that the code reaches, and freeze what it takes from the user's own modules."""
        with self._following(name):
            for attributes in _attribute_chains(tree, name):
                reached = value
                while attributes and isinstance(part := getattr(reached, attributes[0], None), ModuleType):
                    if part.__name__ == f"{reached.__name__}.{attributes[0]}":
                        module.imports.add(f"import {imports.in_sandbox(part.__name__)}")
                    elif not imports.is_library(reached.__name__):
                        self._take_from(reached, attributes[0])
                    reached, attributes = part, attributes[1:]
                if imports.is_library(reached.__name__):
                    continue
                if not attributes:
                    raise CannotFreeze("is used as a whole module", "Name the parts of it that you need.")
                self._take_from(reached, attributes[0])

    def _take_from(self, source: ModuleType, name: str) -> None:
        if name in vars(source):
            self._bind(self._module(source.__name__), name, vars(source)[name], vars(source))

    def _follow_import(self, node: ast.Import | ast.ImportFrom, tree: ast.AST) -> None:
        """Freeze what a statement within a function imports from the user's own modules."""
        for alias in node.names:
            name = alias.name if isinstance(node, ast.Import) else node.module or ""
            with self._following(name or alias.name):
                if isinstance(node, ast.ImportFrom) and node.level:
                    raise CannotFreeze("is imported by a relative path", "Import it at the top of the file.")
                if not (own := _own_module(name)):
                    continue
                if isinstance(node, ast.ImportFrom):
                    self._take_from(own, alias.name)
                else:
                    self._module(name)
                    bound = alias.asname or name.partition(".")[0]
                    self._follow_module(
                        FrozenModule(), bound, own if alias.asname else sys.modules[bound], tree
                    )


def _is_built_in(name: str, value: object) -> bool:
    """IPython puts wrappers of its own in the place of `open`, `exit` and `quit`."""
    home = (
        value.__globals__.get("__name__", "") if isinstance(value, FunctionType) else type(value).__module__
    )
    return hasattr(builtins, name) and (getattr(builtins, name) is value or home.startswith("IPython."))


def _is_of_optimizer(value: object) -> bool:
    home = str(value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", ""))
    return home.partition(".")[0] == imports.OPTIMIZER and not imports.is_library(home)


def _part_of_optimizer() -> CannotFreeze:
    return CannotFreeze(
        "is part of the optimizer, which code in the sandbox cannot import",
        "A harness imports meta_harness.blocks outside its functions, and a scorer returns a number or a dict.",
    )


def _own_definition(value: object, name: str) -> LiveDefinition | None:
    if _is_of_optimizer(value):
        raise _part_of_optimizer()
    return definition_of(value, name) if callable(value) and not is_made_by_expression(value) else None


def _own_module(name: str) -> ModuleType | None:
    """Return the module if it is the user's own. A library is not imported just to find that out."""
    package = name.partition(".")[0]
    if package == imports.OPTIMIZER:
        raise _part_of_optimizer()
    spec = None if package == "__main__" else importlib.util.find_spec(package)
    return importlib.import_module(name) if spec and not imports.is_installed(spec) else None


def _attribute_chains(tree: ast.AST, name: str) -> Iterator[list[str]]:
    """Yield `["b", "c"]` for `a.b.c`, where `a` is the name."""
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == name:
            chain, parent = [], parents.get(node)
            while isinstance(parent, ast.Attribute):
                chain.append(parent.attr)
                parent = parents.get(parent)
            yield chain
