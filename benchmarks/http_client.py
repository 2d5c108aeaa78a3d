"""A lean HTTP client over plain sockets, so that timings show the server and not the client."""

import json
import re
import selectors
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def request(path: str, body: object = None) -> bytes:
    """A GET, or a POST of JSON, ready to send."""
    if body is None:
        return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    content = json.dumps(body)
    return (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(content)}\r\n\r\n{content}"
    ).encode()


class Connection:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._buffer = bytearray(2**18)
        self._unread = 0

    def call(self, message: bytes) -> None:
        self.socket.sendall(message)
        while not self.receive():
            pass

    def receive(self) -> bool:
        """Read what has come, and say whether the reply is complete. Anything but 200 raises."""
        count = self.socket.recv_into(self._buffer)
        if not count:
            raise ConnectionError("the server closed the connection")
        if not self._unread:
            length = _LENGTH.search(self._buffer, 0, count)
            if not length or not self._buffer.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(self._buffer[: min(count, 1000)].decode())
            self._unread = self._buffer.index(b"\r\n\r\n") + 4 + int(length[1])
        self._unread -= count
        return not self._unread

    def close(self) -> None:
        self.socket.close()


def latencies(port: int, messages: Iterable[bytes]) -> list[float]:
    """Seconds for each request, sent one after another."""
    seconds = []
    with closing(Connection(port)) as connection:
        for message in messages:
            began = time.perf_counter()
            connection.call(message)
            seconds.append(time.perf_counter() - began)
    return seconds


def seconds_for(port: int, queues: Sequence[Sequence[bytes]]) -> float:
    """The time to send every queue at once, each in order on its own connection."""

    def send_next(connection: Connection, queue: Iterator[bytes]) -> None:
        if message := next(queue, None):
            connection.socket.sendall(message)
        else:
            selector.unregister(connection.socket)

    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        pairs = [(stack.enter_context(closing(Connection(port))), iter(one)) for one in queues]
        began = time.perf_counter()
        for pair in pairs:
            selector.register(pair[0].socket, selectors.EVENT_READ, pair)
            send_next(*pair)
        while selector.get_map():
            for key, _ in selector.select():
                if key.data[0].receive():
                    send_next(*key.data)
        return time.perf_counter() - began
