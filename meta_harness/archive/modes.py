"""Links and executable bits, for folders that are held as plain files.

A sweep, a wheel and a message to another machine carry only contents. So such a folder has one more file, `MODES`,
which maps a path to its mode, or a link's path to its target. A path that ends in `/` is a folder.
"""

import os
import stat
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from meta_harness.archive.files import inside, write_folder
from meta_harness.records.base import Files, from_json, to_json
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import MODES

Modes = Mapping[str, int | str]
EXECUTABLE, PLAIN = 0o755, 0o644


def mode_of(path: Path) -> int:
    """Only the executable bit is kept, so that the umask of a checkout changes no hash."""
    return EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else PLAIN


def target_inside(link: Path, folder: Path) -> str | None:
    """Return where a link points, as a relative path. Return None if it leaves `folder` or forms a loop."""
    folder, parent = folder.resolve(), link.parent.resolve()
    real, written = Path(os.path.realpath(link)), os.readlink(link)
    if not real.is_relative_to(folder) or parent.is_relative_to(real) or real.is_symlink():
        return None
    from_top = os.path.normpath(parent.relative_to(folder) / written)
    moves_with_folder = not os.path.isabs(written) and from_top.split(os.sep)[0] != os.pardir
    return written if moves_with_folder else os.path.relpath(real, parent)


def modes_in(files: Files) -> dict[str, int | str]:
    try:
        modes = from_json(files.get(MODES, b"{}"))
    except (ValueError, RecursionError):
        modes = None
    if not isinstance(modes, dict) or not all(isinstance(mode, int | str) for mode in modes.values()):
        raise InputError(f"{MODES} must map each path to a mode or to the target of a link.")
    return modes


def with_modes(files: Files, modes: Modes) -> Files:
    """Add to a folder's modes. Where there are none, it gets no further file, and so keeps its hash."""
    merged = {**modes_in(files), **modes}
    return {**files, MODES: to_json(dict(sorted(merged.items())))} if merged else files


def contents_of(files: Files) -> dict[str, bytes]:
    return {name: content for name, content in files.items() if name != MODES}


def entries_of(files: Files) -> dict[str, tuple[bytes, int | str]]:
    """Return each file's content and mode, and each link's target, so that two folders can be compared by path."""
    modes = modes_in(files)
    links = {name: (b"", target) for name, target in modes.items() if isinstance(target, str)}
    return {name: (content, modes.get(name, PLAIN)) for name, content in contents_of(files).items()} | links


def subfolder(files: Files, prefix: str) -> Files:
    """Return the folder whose path, with its last `/`, is `prefix`."""
    contents = {n.removeprefix(prefix): c for n, c in contents_of(files).items() if n.startswith(prefix)}
    modes = {
        n.removeprefix(prefix): m for n, m in modes_in(files).items() if n.startswith(prefix) and n != prefix
    }
    return with_modes(contents, modes)


def as_subfolder(prefix: str, files: Files) -> Files:
    """The reverse of `subfolder`."""
    contents = {prefix + name: content for name, content in contents_of(files).items()}
    return with_modes(contents, {prefix + name: mode for name, mode in modes_in(files).items()})


def with_modes_of(earlier: Files, files: Files) -> Files:
    """Give plain files the modes that they had earlier, and the links that no file has taken the place of."""
    contents = contents_of(files)
    taken = {str(path) for name in contents for path in (name, *PurePosixPath(name).parents)}
    kept: dict[str, int | str] = {}
    for name, mode in modes_in(earlier).items():
        if isinstance(mode, str):
            is_under_a_file = any(str(parent) in contents for parent in PurePosixPath(name).parents)
            if name not in taken and not is_under_a_file:
                kept[name] = mode
        elif name in contents:
            kept[name] = mode
    return with_modes(contents, kept)


def write_with_modes(folder: Path, files: Files) -> None:
    """Write a folder as it was, for something to run or work in."""
    write_folder(folder, contents_of(files))
    apply_modes(folder, modes_in(files))


def require_possible(names: Iterable[str], modes: Modes) -> None:
    """Raise InputError unless a folder with these files can have these links. It is tried with empty files."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            write_folder(Path(folder), dict.fromkeys(names, b""))
            apply_modes(Path(folder), modes)
        except (OSError, ValueError, InputError):
            raise InputError(
                f"{MODES} lists a link that leads out of the folder, or cannot be made."
            ) from None


def apply_modes(folder: Path, modes: Modes) -> None:
    """The list may be from somebody else's sweep, so a link that leaves the folder is refused here too."""
    links: list[Path] = []
    for name, mode in sorted(modes.items(), key=lambda entry: isinstance(entry[1], str)):
        path = inside(folder, name.rstrip("/"))
        if isinstance(mode, str):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(mode)
            links.append(path)
        elif name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
        elif path.is_file():
            path.chmod(mode & EXECUTABLE)
    if leaving := [link for link in links if target_inside(link, folder) is None]:
        for link in links:
            link.unlink()
        raise InputError(f"{leaving[0].relative_to(folder)} is a link that leads out of its folder.")
