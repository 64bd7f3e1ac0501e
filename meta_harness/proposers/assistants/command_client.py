"""Runs in the sandbox as `./try-draft` and its siblings: sends a request to the host, and prints the answer."""

import argparse
import base64
import fcntl
import json
import os
import sys
import time
from pathlib import Path

MOST_BYTES = 20 << 20


def files_of(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        sys.exit(f"{folder} is not a folder.")
    paths = [path for path in sorted(folder.rglob("*")) if not {".git", "__pycache__"} & set(path.parts)]
    for path in paths:
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            sys.exit(f"Invalid: {path} is a link or not a plain file; copy it in.")
    files = [path for path in paths if path.is_file()]
    if sum(path.stat().st_size for path in files) > MOST_BYTES:
        sys.exit(f"A draft of over {MOST_BYTES >> 20} MB cannot be sent. Leave it in drafts/, and finish.")
    return {str(path.relative_to(folder)): base64.b64encode(path.read_bytes()).decode() for path in files}


def parser_for(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"./{command}")
    if command in ("try-draft", "hand-in"):
        parser.add_argument("draft", type=Path, help="a folder in drafts/")
        parser.add_argument("--parent", action="append", dest="candidates", default=[], metavar="ID")
    if command == "try-draft":
        parser.add_argument("--items", type=int, choices=range(101), default=3, metavar="0..100", dest="rows")
    elif command == "hand-in":
        parser.add_argument("--hypothesis", default="")
        parser.add_argument("--notes", default="", help="lines to add to notes/notes.md")
    elif command == "show-item":
        parser.add_argument("candidates", nargs=1, metavar="CANDIDATE")
        parser.add_argument("items", nargs="+", metavar="ITEM")
    else:
        parser.add_argument("candidates", nargs="+", metavar="CANDIDATE", help="one or two")
    return parser


def add_notes(path: Path, text: str) -> None:
    """A draft that is refused may be handed in again with the same notes."""
    earlier = path.read_text(errors="replace") if path.exists() else ""
    if text.strip() and f"\n{text.strip()}\n" not in f"\n{earlier}":
        path.write_text(f"{earlier.rstrip()}\n{text.strip()}\n".lstrip(), errors="replace")


def main(pipe: str, workspace: str, command: str) -> None:
    request = vars(parser_for(command).parse_args(sys.argv[4:]))
    if draft := request.pop("draft", None):
        request |= {"name": draft.resolve().name, "files": files_of(draft)}
    add_notes(Path(workspace, "notes", "notes.md"), request.pop("notes", ""))
    ticket = os.urandom(8).hex()
    with open(pipe, "w") as host:
        fcntl.flock(host, fcntl.LOCK_EX)
        # The first newline ends whatever a killed command left half written.
        host.write(f"\n{json.dumps({'ticket': ticket, 'command': command, **request})}\n")
    while not (answer := Path(workspace, "outputs", f".{ticket}.json")).exists():
        time.sleep(0.05)
    text, status = json.loads(answer.read_text())
    print(text)
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:4])
