"""A grid is a folder of sweeps that differ in a few settings, and `grid.json`, which lists them."""

from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from meta_harness.archive.files import inside, read_record
from meta_harness.archive.reader import Archive
from meta_harness.records.base import Record

GRID_FILE = "grid.json"


class Cell(Record):
    folder: str
    values: dict[str, JsonValue]


class Grid(Record):
    kind: Literal["ablation", "transfer"]
    cells: tuple[Cell, ...]


def is_grid(folder: Path) -> bool:
    return (folder / GRID_FILE).is_file()


def read_grid(root: Path) -> Grid:
    return read_record(inside(root, GRID_FILE), Grid)


def open_cells(root: Path) -> list[tuple[Cell, Archive]]:
    return [(cell, Archive(inside(root, cell.folder))) for cell in read_grid(root).cells]
