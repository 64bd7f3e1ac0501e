"""Turn a harness's files into plain text, undoing compression, base64 and escapes."""

import base64
import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass

from meta_harness.leakage.unpacking import UNPACKED_BYTES, unpack
from meta_harness.records.base import Files

# Closing quotes are optional, or a file of unclosed strings would take quadratic time.
_PYTHON = re.compile(
    r"(?P<comment>#[^\n]*)"
    r'|"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?'
    r"|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?"
    r'|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'(?:[^'\\\n]++|\\.)*+'?",
    re.DOTALL,
)
_BEFORE_DOCSTRING = re.compile(r"(?:\A\s*|(?:[)\]\w]):[ \t]*\n\s*)r?\Z")
_BASE64 = re.compile(r"(?<![\w+/-])(?:[\w+/-]{60,}+[\"']?\n\s*b?[\"']?)*[\w+/-]{12,}+={0,2}", re.ASCII)
_ESCAPE = re.compile(r"\\(?:\\|u([0-9a-fA-F]{4})|([nrt]))")


@dataclass(frozen=True)
class Document:
    path: str
    text: str
    commentary: bool
    """Comments, docstrings and notes explain a harness and are not meant to be read by it."""


def read(files: Files) -> Iterator[Document]:
    code = b"".join(content for path, content in files.items() if path.endswith(".py"))
    for path, content in sorted(files.items()):
        text = unpack(content).content.decode(errors="replace")
        if path.endswith(".py"):
            text, comments = _split_comments(text)
            yield Document(path, _unescape(comments), commentary=b"__doc__" not in code)
        name = path.rpartition("/")[2]
        is_note = name.endswith((".md", ".rst")) and name.encode(errors="replace") not in code
        yield Document(path, _unescape(_decode_base64(text)), commentary=is_note)


def _split_comments(source: str) -> tuple[str, str]:
    """The code, and its comments and docstrings. A parser is slow on a big table and fails on bad code."""
    code, comments, last = [], [], 0
    lead = ""
    for token in _PYTHON.finditer(source):
        between = source[last : token.start()]
        lead, last = (lead + between)[-200:], token.end()
        is_docstring = token[0][:3] in ('"""', "'''") and _BEFORE_DOCSTRING.search(lead)
        if token["comment"] or is_docstring:
            code.append(between)
            comments.append(token[0])
        else:
            code += (between, token[0])
            lead = '""'
    return "".join(code) + source[last:], "\n".join(comments)


def _decode_base64(text: str) -> str:
    """Replace each run of base64 that holds text with that text, in place, so it stays beside its answer."""
    room = UNPACKED_BYTES

    def decode(run: re.Match[str]) -> str:
        nonlocal room
        letters = re.sub(r"[\"']?\n\s*(?:b?[\"'])?|=", "", run[0])
        try:
            content = unpack(base64.urlsafe_b64decode(letters + "=="), max(room, 1)).content
            room -= len(content)
            decoded = content.decode()
        except (binascii.Error, UnicodeDecodeError):
            return run[0]
        return decoded if "".join(decoded[:200].split()).isprintable() else run[0]

    return _BASE64.sub(decode, text)


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else "\n" if escape[2] else "\\"

    return _ESCAPE.sub(character, text)
