"""A process's own channel to the host: JSON lines over a socket that it inherited."""

import itertools
import json
import socket
import threading

from .context import Json


class Link:
    """Safe to use from many threads. It has no thread of its own, so the process can still fork."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._lines = self._socket.makefile("rb")
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self._turn = threading.Condition()
        self._reading = False
        self._answers: dict[int, Json] = {}

    def tell(self, message: Json) -> None:
        line = json.dumps(message, allow_nan=False).encode() + b"\n"
        with self._sending:
            self._socket.sendall(line)

    def receive(self) -> Json:
        line = self._lines.readline()
        if not line:
            raise SystemExit("the host has gone")
        message: Json = json.loads(line)
        return message

    def ask(self, message: Json) -> Json:
        number = next(self._numbers)
        self.tell({**message, "id": number})
        while self._must_read(number):
            answer = self.receive()
            with self._turn:
                self._answers[answer["id"]] = answer
                self._reading = False
                self._turn.notify_all()
        return self._answers.pop(number)

    def _must_read(self, number: int) -> bool:
        """Waiting threads take turns to read for all. Returns once it is our turn, or we have our answer."""
        with self._turn:
            self._turn.wait_for(lambda: number in self._answers or not self._reading)
            if number in self._answers:
                return False
            self._reading = True
            return True

    def abandon(self) -> None:
        """Drop this process's copy of the channel, after a fork."""
        self._lines.close()
        self._socket.close()
