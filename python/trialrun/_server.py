"""The socket on which the binary calls this process's functions."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._worker import Connection

CLEANUP_SECONDS = 2.0
"""How long canceled calls have to run their `finally` blocks at the end of a run."""


class Server:
    """Listens at once, and answers while `serve` runs."""

    def __init__(self, path: Path, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._functions = functions
        self._connections: list[Connection] = []
        self._tasks: set[asyncio.Task[None]] = set()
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
        """Give up a server whose `serve` was never started."""
        self._listener.close()

    async def serve(self, until: asyncio.Future[Any]) -> None:
        """Answer calls until that future is done, and then cancel those still under way."""
        loop = asyncio.get_running_loop()
        loop.add_reader(self._listener, self._accept)
        try:
            await asyncio.wait([until])
        finally:
            self.mute()
            loop.remove_reader(self._listener)
            self._listener.close()
            calls = [task for connection in self._connections for task in connection.close()]
            for task in self._tasks:
                task.cancel()
        if calls or self._tasks:
            await asyncio.wait([*calls, *self._tasks], timeout=CLEANUP_SECONDS)

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            task = asyncio.create_task(self._answer(self._listener.accept()[0]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _answer(self, stream: socket.socket) -> None:
        with stream:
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
            connection = Connection(
                stream.fileno(), stream.fileno(), function, greeting["as"], name
            )
            self._connections.append(connection)
            try:
                await asyncio.wait([connection.closed])
            finally:
                connection.close()
