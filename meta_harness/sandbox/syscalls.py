"""The system calls that sandboxed code may not simply make. The first rule that matches decides."""

from errno import EACCES, ENOSYS, ENOTTY, EPERM

from meta_harness.sandbox.seccomp import ALLOW, ASK_KEEPER, Argument, Rule, fail

_AF_UNIX, _SOCK_STREAM, _SOCK_SEQPACKET, _SOCK_TYPE = 1, 1, 5, 0xF
_AF_INET, _AF_INET6 = 2, 10
_CLONE_NEWUSER = 0x10000000
_TIOCSTI, _TIOCLINUX, _TERMINAL_IOCTL, _IOCTL_FAMILY = 0x5412, 0x541C, 0x5400, 0xFF00
_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE = 8, 15, 1024
_O_ACCMODE, _O_TRUNC, _O_NONBLOCK, _O_CLOEXEC = 3, 0o1000, 0o4000, 0o2000000
_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
_EOPNOTSUPP = 95
_SIGCHLD = 17
_AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = 0x100, 0x1000
_SCHEDULING = "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"

# Goes first where the network is granted. A filter cannot read an address, but only IP sockets can be made.
NETWORK = (
    Rule("socket", ALLOW, (Argument(0, _AF_INET),)),
    Rule("socket", ALLOW, (Argument(0, _AF_INET6),)),
    Rule("connect", ALLOW),
)

# Only for a sandbox whose network is its own.
LISTENING = (Rule("bind", ALLOW),)

_TCP_SOCKET = (Argument(0, _AF_INET), Argument(1, _SOCK_STREAM, _SOCK_TYPE))
_IPPROTO_IP, _IPPROTO_TCP, _PR_SET_DUMPABLE = 0, 6, 4
# The keeper has to read addresses and paths from the caller's memory.
_STAY_READABLE = Rule("prctl", fail(0), (Argument(0, _PR_SET_DUMPABLE), Argument(1, 0)))


def gateway_socket(network: bool) -> tuple[Rule, ...]:
    """Return the rules that go first where the gateway is granted. Without the network, the keeper makes sockets."""
    make_socket = Rule("socket", ASK_KEEPER, _TCP_SOCKET)
    connect = Rule("connect getpeername", ASK_KEEPER)
    # What stands in for the connection is not TCP, and clients give up if they cannot tune it.
    ignore_tcp_options = Rule("setsockopt", fail(0), (Argument(1, _IPPROTO_TCP),))
    ignore_ip_options = Rule("setsockopt", fail(0), (Argument(1, _IPPROTO_IP),))
    if network:
        return (connect, ignore_tcp_options, _STAY_READABLE)
    return (make_socket, connect, ignore_tcp_options, ignore_ip_options, _STAY_READABLE)


# For a second filter, whose refusal would overrule the one that refers these calls to the keeper.
LEFT_TO_GATEWAY = (Rule("socket", ALLOW, _TCP_SOCKET), Rule("connect", ALLOW))

FORBIDDEN = (
    Rule("socket connect bind", fail(EACCES)),
    # One end of a datagram pair can still send to any address, so only connected kinds are allowed.
    Rule("socketpair", ALLOW, (Argument(0, _AF_UNIX), Argument(1, _SOCK_STREAM, _SOCK_TYPE))),
    Rule("socketpair", ALLOW, (Argument(0, _AF_UNIX), Argument(1, _SOCK_SEQPACKET, _SOCK_TYPE))),
    Rule("socketpair", fail(EACCES)),
    # A ring opens sockets without a system call, and clone3 keeps its flags where a filter cannot look.
    Rule("io_uring_setup io_uring_enter io_uring_register clone3", fail(ENOSYS)),
    # A new user namespace would hand capabilities back.
    Rule("clone unshare", fail(EPERM), (Argument(0, _CLONE_NEWUSER, _CLONE_NEWUSER),)),
    Rule("setns bpf perf_event_open userfaultfd syslog", fail(EPERM)),
    # Keyrings and System V objects belong to the user, and have no path by which to withhold them.
    Rule("add_key request_key keyctl mq_open mq_unlink", fail(EPERM)),
    Rule("shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl", fail(EPERM)),
    # These refuse typing into a terminal, and the file systems' own requests, which need no write access.
    Rule("ioctl", fail(EPERM), (Argument(1, _TIOCSTI),)),
    Rule("ioctl", fail(EPERM), (Argument(1, _TIOCLINUX),)),
    Rule("ioctl", ALLOW, (Argument(1, _TERMINAL_IOCTL, _IOCTL_FAMILY),)),
    Rule("ioctl", fail(ENOTTY)),
    # A lease on a readable file would stall the host when it next writes there.
    Rule("fcntl", fail(EACCES), (Argument(1, _F_SETLEASE),)),
)

# Landlock does not govern these, and a filter cannot see paths.
ATTRIBUTES = (
    Rule("chmod fchmod fchmodat chown fchown lchown fchownat utimensat", ASK_KEEPER),
    Rule("utime utimes futimesat", fail(ENOSYS)),  # C libraries make all three through utimensat.
    # Programs that copy files take this for a file system without extended attributes, and carry on.
    Rule("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", fail(_EOPNOTSUPP)),
)

# Without a PID namespace, a process may set the limits and priority of any other of the same user.
OTHER_PROCESSES = (
    Rule(_SCHEDULING, ALLOW, (Argument(0, 0),)),
    Rule(_SCHEDULING, ASK_KEEPER),
    Rule("setpriority", ALLOW, (Argument(0, 0), Argument(1, 0))),
    Rule("setpriority ioprio_set", fail(EPERM)),
)

# Any of these may be for /proc/self. Only opens like Python's own are referred, so `grep -r` loses no time.
OWN_ENTRIES = tuple(
    Rule(call, ASK_KEEPER, (Argument(flags, _O_CLOEXEC, _O_CLOEXEC | _O_ACCMODE | _O_TRUNC | _O_NONBLOCK),))
    for call, flags in _FLAGS_ARGUMENT.items()
)

# Goes last for a verifier, whose keeper guards the tests and the reward.
GUARDED = (
    Rule("open openat creat truncate chmod fchmodat execve execveat", ASK_KEEPER),
    Rule("mkdir mkdirat mknod mknodat rmdir unlink unlinkat", ASK_KEEPER),
    Rule("rename renameat renameat2 link linkat symlink symlinkat", ASK_KEEPER),
    # `diff` and `cmp` open neither of two files if these calls show that they are the same one.
    Rule("stat", ASK_KEEPER),
    Rule("newfstatat", ASK_KEEPER, (Argument(3, 0, _AT_SYMLINK_NOFOLLOW | _AT_EMPTY_PATH),)),
    Rule("statx", ASK_KEEPER, (Argument(2, 0, _AT_SYMLINK_NOFOLLOW | _AT_EMPTY_PATH),)),
    Rule("ptrace process_vm_readv process_vm_writev pidfd_getfd", ASK_KEEPER),
    Rule("rt_sigaction", ASK_KEEPER, (Argument(0, _SIGCHLD),)),
    _STAY_READABLE,
)
# The guard does not follow this call's ways of resolving a path. Bubblewrap itself needs it, so it stands apart.
UNGUARDABLE = (Rule("openat2", fail(ENOSYS)),)

# Before version 3 (Linux 6.2), Landlock lets a file be emptied without being opened for writing.
TRUNCATION = (
    Rule("truncate", fail(EACCES)),
    Rule("openat2", fail(ENOSYS)),
    *(
        Rule(call, fail(EACCES), (Argument(flags, _O_TRUNC | mode, _O_TRUNC | _O_ACCMODE),))
        for call, flags in _FLAGS_ARGUMENT.items()
        for mode in (0, _O_ACCMODE)
    ),
)

# Before version 6 (Linux 6.12), Landlock lets signals out. A descriptor's owner is sent SIGIO.
SIGNALS = (
    Rule("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", ASK_KEEPER),
    Rule("pidfd_send_signal", fail(ENOSYS)),
    Rule("fcntl", fail(EPERM), (Argument(1, _F_SETOWN),)),
    Rule("fcntl", fail(EPERM), (Argument(1, _F_SETOWN_EX),)),
)
