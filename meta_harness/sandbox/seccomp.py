"""Turns rules about system calls into a seccomp filter.

The bindings for libseccomp need that C library, and the Landlock back end has to work after pip alone.
"""

import platform
import struct
import sys
from errno import ENOSYS
from functools import cache
from typing import NamedTuple

from meta_harness.records.errors import MetaHarnessError

ALLOW = 0x7FFF0000
ASK_KEEPER = 0x7FC00000

# name:x86_64:aarch64, from the kernel's unistd headers. A dash: that processor has no such call.
_NUMBERS = """
    add_key:248:217 bind:49:200 bpf:321:280 chmod:90:- chown:92:- clone:56:220 clone3:435:435 connect:42:203
    fchmod:91:52 fchmodat:268:53 fchown:93:55 fchownat:260:54 fcntl:72:25 fremovexattr:199:16
    fsetxattr:190:7 futimesat:261:- io_uring_enter:426:426 io_uring_register:427:427 io_uring_setup:425:425
    ioctl:16:29 ioprio_set:251:30 keyctl:250:219 kill:62:129 lchown:94:- lremovexattr:198:15 lsetxattr:189:6
    mq_open:240:180 mq_unlink:241:181 msgctl:71:187 msgget:68:186 msgrcv:70:188 msgsnd:69:189 open:2:-
    openat:257:56 openat2:437:437 perf_event_open:298:241 pidfd_send_signal:424:424 prlimit64:302:261
    getpeername:52:205 prctl:157:167 setsockopt:54:208
    removexattr:197:14 request_key:249:218 rt_sigqueueinfo:129:138 rt_tgsigqueueinfo:297:240
    sched_setaffinity:203:122 sched_setattr:314:274 sched_setparam:142:118 sched_setscheduler:144:119
    semctl:66:191 semget:64:190 semop:65:193 semtimedop:220:192 setns:308:268 setpriority:141:140
    setxattr:188:5 shmat:30:196 shmctl:31:195 shmget:29:194 socket:41:198 socketpair:53:199 syslog:103:116
    tgkill:234:131 tkill:200:130 truncate:76:45 unshare:272:97 userfaultfd:323:282 utime:132:-
    utimensat:280:88 utimes:235:-
    creat:85:- execve:59:221 execveat:322:281 link:86:- linkat:265:37 mkdir:83:- mkdirat:258:34 mknod:133:-
    mknodat:259:33 pidfd_getfd:438:438 process_vm_readv:310:270 process_vm_writev:311:271 ptrace:101:117
    rename:82:- renameat:264:38 renameat2:316:276 rmdir:84:- symlink:88:- symlinkat:266:36 unlink:87:-
    unlinkat:263:35 stat:4:- newfstatat:262:79 statx:332:291 rt_sigaction:13:134
"""
# Later calls keep adding ways to do the same things (fchmodat2, setxattrat), so they are reported as
# missing, and programs fall back. That also shuts out the x32 calls, which are numbered above it.
_LAST_REVIEWED = 450
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALL_BITS = 0xFFFFFFFF


class _Architecture(NamedTuple):
    column: int
    """Where an entry of `_NUMBERS` has this processor's number."""
    kernel_code: int


_ARCHITECTURES = {"x86_64": _Architecture(1, 0xC000003E), "aarch64": _Architecture(2, 0xC00000B7)}


class Argument(NamedTuple):
    """Matches a call whose argument at this position has this value in the bits of the mask."""

    position: int
    value: int
    mask: int = _ALL_BITS


class Rule(NamedTuple):
    calls: str
    action: int
    when: tuple[Argument, ...] = ()


def fail(errno: int) -> int:
    return 0x00050000 | errno


@cache
def call_names() -> dict[int, str]:
    """The names of the calls that rules may mention, by their numbers on this processor."""
    column = _architecture().column
    rows = [entry.split(":") for entry in _NUMBERS.split()]
    return {int(row[column]): row[0] for row in rows if row[column] != "-"}


@cache
def assemble(rules: tuple[Rule, ...]) -> bytes:
    """A classic BPF program that follows the first matching rule, and allows what matches none."""
    numbers = {name: number for number, name in call_names().items()}
    program = [
        _instruction(_LOAD, _ARCHITECTURE_AT),
        _instruction(_IF_EQUAL, _architecture().kernel_code, skip_if_true=1),
        _instruction(_RETURN, fail(ENOSYS)),
        _instruction(_LOAD, _NUMBER_AT),
        _instruction(_IF_ABOVE, _LAST_REVIEWED, skip_if_false=1),
        _instruction(_RETURN, fail(ENOSYS)),
    ]
    for rule in rules:
        for name in rule.calls.split():
            if name in numbers:
                program += _block(numbers[name], rule)
            elif f" {name}:" not in _NUMBERS:
                raise KeyError(name)
    return b"".join([*program, _instruction(_RETURN, ALLOW)])


def _block(number: int, rule: Rule) -> list[bytes]:
    """Compile one rule for one call. It is built from the end, so that each test knows how far to jump."""
    tests = [(_ARGUMENTS_AT + 8 * position, value, mask) for position, value, mask in rule.when]
    block = [_instruction(_RETURN, rule.action)]
    for offset, value, mask in [*tests, (_NUMBER_AT, number, _ALL_BITS)]:
        masking = [] if mask == _ALL_BITS else [_instruction(_AND, mask)]
        test = _instruction(_IF_EQUAL, value, skip_if_false=len(block))
        block = [_instruction(_LOAD, offset), *masking, test, *block]
    return block


def _instruction(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, skip_if_true, skip_if_false, operand)


def _architecture() -> _Architecture:
    if sys.platform != "linux" or sys.maxsize < 2**32 or platform.machine() not in _ARCHITECTURES:
        raise MetaHarnessError("it needs 64-bit Linux on x86_64 or aarch64")
    return _ARCHITECTURES[platform.machine()]
