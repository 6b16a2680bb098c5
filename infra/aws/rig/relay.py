"""A TCP relay in front of a real server, which can be made to fail as networks do."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self


class Relay:
    def __init__(self, target: int, host: str = "127.0.0.1") -> None:
        self.target = target
        self.listener = socket.create_server((host, 0))
        self.port: int = self.listener.getsockname()[1]
        self.connections = 0
        #: If set, each new connection is closed at once.
        self.refusing = False
        #: If set, connections stay open but nothing is forwarded.
        self.silent = False
        #: Called with what a client sends, before that is forwarded.
        self.on_request: Callable[[bytes], object] = lambda _: None
        self._forgotten = 0
        self._sockets: list[socket.socket] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        _close(self.listener)

    def cut(self) -> None:
        """Closes the open connections."""
        while self._sockets:
            _close(self._sockets.pop())

    def forget(self) -> None:
        """Stops forwarding on the open connections without closing them, as after a freeze."""
        self._forgotten = self.connections

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.connections += 1
                if self.refusing:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self.target))
                self._sockets += [client, server]
                for ends in (client, server, True), (server, client, False):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = (*ends, self.connections)
                    threading.Thread(target=self._copy, args=arguments, daemon=True).start()

    def _copy(self, source: socket.socket, sink: socket.socket, request: bool, number: int) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                if request:
                    self.on_request(data)
                if not self.silent and number > self._forgotten:
                    sink.sendall(data)
        if request or number > self._forgotten:
            _close(sink)


def _close(connection: socket.socket) -> None:
    # Closing alone does not wake a thread that is reading.
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
