"""The socket on which the binary calls this process's functions."""

import asyncio
import contextlib
import json
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any

from ._worker import Connection

CLEANUP_SECONDS = 2.0
"""How long canceled calls have to run their `finally` blocks at the end of a run."""


class Server:
    """Listens at once, and answers while it is `serving`."""

    def __init__(self, path: Path, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._functions = functions
        self._streams: list[socket.socket] = []
        self._connections: list[Connection] = []
        self._greetings: list[asyncio.Task[None]] = []
        self._is_muted = False
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            self._listener.bind(str(path))
            self._listener.listen(socket.SOMAXCONN)
        except OSError:
            self._listener.close()
            raise
        self._listener.setblocking(False)

    def mute(self) -> None:
        """Send no more replies. Any thread may call this."""
        self._is_muted = True
        for connection in self._connections:
            connection.mute()

    def close(self) -> None:
        """Give up a server that never started `serving`."""
        self._listener.close()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Answer calls until the block ends, and then cancel those still under way.

        No task owns a connection. So when a loop cancels all of its tasks in any order, as
        `asyncio.run` does, the block can still stop the binary before that sees a connection end.
        """
        loop = asyncio.get_running_loop()
        loop.add_reader(self._listener, self._accept)
        try:
            yield
        finally:
            self.mute()
            loop.remove_reader(self._listener)
            self._listener.close()
            calls = [task for connection in self._connections for task in connection.close()]
            for greeting in self._greetings:
                greeting.cancel()
            with contextlib.ExitStack() as streams:
                for stream in self._streams:
                    streams.enter_context(stream)
                if calls or self._greetings:
                    await asyncio.wait([*calls, *self._greetings], timeout=CLEANUP_SECONDS)

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            stream, _ = self._listener.accept()
            self._streams.append(stream)
            self._greetings.append(asyncio.create_task(self._read_greeting(stream)))

    async def _read_greeting(self, stream: socket.socket) -> None:
        stream.setblocking(False)
        line = b""
        while not line.endswith(b"\n"):
            if not (more := await asyncio.get_running_loop().sock_recv(stream, 4096)):
                return
            line += more
        if self._is_muted:
            return
        stream.setblocking(True)
        greeting = json.loads(line)
        function = self._functions[greeting["serve"]]
        name = greeting["serve"].partition(":")[2].rpartition("@")[0]  # Of `role:name@hash`.
        connection = Connection(stream.fileno(), stream.fileno(), function, greeting["as"], name)
        connection.closed.add_done_callback(lambda _: stream.close())
        self._connections.append(connection)
