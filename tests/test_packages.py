"""Rules for the packages that import-linter cannot state."""

import ast
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import meta_harness

ROOT = Path(meta_harness.__file__).parent
PACKAGES = sorted(path.parent.name for path in ROOT.glob("*/__init__.py"))


@pytest.fixture(scope="module")
def modules():
    return {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in ROOT.rglob("*.py")}


def exported_by(package, modules):
    if package == "blocks":  # Harnesses may use every block whose name has no leading underscore.
        return [path.stem for path in ROOT.glob("blocks/[!_]*.py")]
    for node in modules[Path(package, "__init__.py")].body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and ast.unparse(node).startswith("__all__"):
            return ast.literal_eval(node.value)
    pytest.fail(f"{package}/__init__.py has no __all__")


def test_a_package_is_used_only_through_what_it_exports(modules):
    exported = {package: exported_by(package, modules) for package in PACKAGES}
    private_uses = []
    for path, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("meta_harness."):
                _, package, *inner = node.module.split(".")
                used = inner[:1] or [alias.name for alias in node.names]
                if package != path.parts[0]:
                    private_uses += [
                        f"{path}: {package}.{name}" for name in used if name not in exported[package]
                    ]
    assert private_uses == []


def test_no_class_name_means_two_things(modules):
    """The names that harnesses see, and an export's stand-in for the price list, mirror others on purpose."""
    places = defaultdict(list)
    for path, tree in modules.items():
        if path.parts[0] != "blocks" and str(path) not in (
            "runtime/context.py",
            "export/runtime/unpriced.py",
        ):
            for node in tree.body:
                if isinstance(node, ast.ClassDef):
                    places[node.name].append(str(path))
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


@pytest.mark.slow
def test_the_warm_up_of_the_tests_names_modules_that_exist():
    """The fork server ignores a failed import, which would only make the tests slower."""
    assert subprocess.run([sys.executable, "-m", "tests.support.warm_up"], cwd=ROOT.parent).returncode == 0
