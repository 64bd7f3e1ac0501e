import os
import socket
import sys
import uuid
from contextlib import ExitStack

import pytest


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(family, kind, address):
            server = stack.enter_context(socket.socket(family, kind))
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
            return server.getsockname()

        yield serve


def test_no_server_can_be_reached(box, serve, monkeypatch):
    monkeypatch.chdir(box.scratch)  # Socket paths must be short. This one is even in the writable folder.
    tcp = serve(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
    udp = serve(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
    path = serve(socket.AF_UNIX, socket.SOCK_STREAM, "stream")
    datagrams = serve(socket.AF_UNIX, socket.SOCK_DGRAM, "datagrams")
    abstract = serve(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{uuid.uuid4()}")
    box.refuses(
        {
            "tcp": f"socket.socket().connect({tcp})",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp})",
            "path": f"socket.socket(socket.AF_UNIX).connect({path!r})",
            "abstract": f"socket.socket(socket.AF_UNIX).connect({abstract!r})",
            "pair": f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagrams!r})",
            "raw pair": f"socket.socketpair(type=socket.SOCK_RAW)[0].sendto(b'x', {datagrams!r})",
        }
    )


@pytest.mark.parametrize(
    "attempt",
    [
        "checked(libc.syscall(425, 1, ctypes.create_string_buffer(120)))",
        "checked(libc.shmctl(checked(libc.shmget(0, 4096, 0o600)), 0, None))",
        "checked(libc.unshare(0x10000000))",
    ],
    ids=["io_uring", "shared memory", "user namespace"],
)
def test_ways_around_the_filter_are_closed(box, control, attempt):
    if not control.succeeding({"attempt": attempt}):
        pytest.skip("needs a kernel that offers this call outside the sandbox")
    assert not box.succeeding({"attempt": attempt})


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], ids=["stream", "packets"])
def test_descriptors_pass_both_ways_over_a_given_channel(any_box, kind):
    code = """if True:
        import asyncio, os, socket, sys
        asyncio.run(asyncio.to_thread(int))
        channel = socket.socket(fileno=int(sys.argv[1]))
        mine, yours = socket.socketpair()
        mine.send(os.read(socket.recv_fds(channel, 1, 1)[1][0], 9).upper())
        socket.send_fds(channel, [b"."], [yours.fileno()])
    """
    ours, theirs = socket.socketpair(type=kind)
    reader, writer = os.pipe()
    with ours, open(reader), open(writer, "wb", buffering=0) as pipe:
        with theirs:
            any_box.spawn(
                [sys.executable, "-S", "-c", code, str(theirs.fileno())], pass_fds=[theirs.fileno()]
            )
        pipe.write(b"hello")
        socket.send_fds(ours, [b"."], [reader])
        with socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) as received:
            assert received.recv(9) == b"HELLO"


def test_no_other_descriptor_gets_in(any_box):
    listing = "import os; print([fd for fd in range(3, 256) if os.path.exists(f'/proc/self/fd/{fd}')])"
    assert any_box.python(listing) == "[]\n"
