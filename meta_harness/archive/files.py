"""File operations that are safe against a kill, a full disk, and links planted in somebody else's sweep."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from meta_harness.records.base import Files, from_json, to_json
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import CACHE_FILES

R = TypeVar("R", bound=BaseModel)


def inside(root: Path, *parts: str) -> Path:
    """Join the parts to `root`, and refuse a path that passes through a link or leads out of it."""
    path = root
    for part in (piece for given in parts for piece in given.split("/")):
        path = path / part
        if part in ("", "..") or path.is_symlink():
            raise InputError(f"{path} is a link or leads out of the sweep. A sweep holds plain files only.")
    return path


def keep_to_owner(path: Path) -> None:
    """Take every permission on a file or folder from other users of the machine."""
    status = path.stat()
    if status.st_mode & 0o077 and status.st_uid == os.getuid():
        path.chmod(stat.S_IMODE(status.st_mode) & ~0o077)


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        mode = 0o600 if private else 0o666
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(root: Path) -> Iterator[Path]:
    """Yield a temporary folder to fill. It is renamed to `root` only if the block succeeds."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{root.name}.", dir=root.parent) as beside:
        (draft := Path(beside, "draft")).mkdir()
        yield draft
        try:
            draft.rename(root)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            raise already_exists(root) from None


def is_in_use(place: Path) -> bool:
    """Whether anything but an empty folder is there."""
    return place.exists() and (not place.is_dir() or any(place.iterdir()))


def already_exists(place: Path, advice: str = "Choose another --out.") -> InputError:
    return InputError(f"{place} already exists, and is never overwritten. {advice}")


def record_bytes(record: object) -> bytes:
    return to_json(record, indent=2) + b"\n"


def read_record(path: Path, kind: type[R]) -> R:
    try:
        return kind.model_validate(from_json(path.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, FileNotFoundError) as error:
        raise damaged(path, str(error)) from None


def damaged(where: Path | str, why: str) -> InputError:
    return InputError(f"{where} is damaged ({why}). Restore it from a copy of the sweep.")


def write_folder(folder: Path, files: Files) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = inside(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def under(folder: str, files: Files) -> dict[str, bytes]:
    """Return the same files, with `folder` in front of each path."""
    return {f"{folder}/{path}": content for path, content in files.items()}


def names_in(folder: Path) -> list[str]:
    """Return the folder's sorted entries, without hidden ones. A missing folder has none."""
    if not folder.is_dir():
        return []
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def list_folder(folder: Path) -> list[str]:
    """Return the files' relative paths, without Python's and Finder's cache files. A link is refused."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in CACHE_FILES]
        for name in (*folders, *names):
            inside(Path(parent), name)
        found += [
            Path(parent, name).relative_to(folder).as_posix() for name in names if name not in CACHE_FILES
        ]
    return sorted(found)


def read_folder(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in list_folder(folder)}


def move_into(source: Path, target: Path) -> None:
    """Merge one folder into another by renames, so that it can be run again after a kill."""
    for entry in sorted(source.iterdir()):
        place = inside(target, entry.name)
        if entry.is_dir() and not entry.is_symlink() and place.exists():
            move_into(entry, place)
        else:
            entry.replace(place)
    shutil.rmtree(source)


def remove_tree(folder: Path) -> None:
    """Remove a folder, even if sandboxed code has made parts of it read-only."""
    for parent, folders, _ in os.walk(folder):
        for path in (Path(parent, name) for name in folders):
            if not path.is_symlink():
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
