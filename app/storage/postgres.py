"""The pool of connections to Postgres.

Behind a pooler in session mode, each open connection holds one of its few server connections, and other
processes wait for that. So idle connections are closed, and busy ones are renewed.
"""

import os
import selectors
import threading
import time
from typing import Any

import sqlalchemy as sa

IDLE_SECONDS = 5.0
LIFETIME_SECONDS = 15
# select() cannot watch high descriptors on Unix, and Windows has no poll().
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def manage_connections(engine: sa.Engine) -> None:
    """Set up an engine's new connections, replace closed ones, and close idle ones."""
    idle = _IdleConnections()
    sa.event.listen(engine, "connect", _prefer_indexes)
    sa.event.listen(engine, "checkin", idle.add)
    sa.event.listen(engine, "checkout", idle.remove)
    sa.event.listen(engine, "close", idle.remove)
    sa.event.listen(engine, "checkout", _require_open)


class _IdleConnections:
    """Closes connections that lie unused in the pool, which SQLAlchemy never does. Its thread ends with the last."""

    def __init__(self) -> None:
        self._since: dict[Any, float] = {}
        self._lock = threading.Lock()
        self._watching_process: int | None = None

    def add(self, connection: Any, *_: object) -> None:
        if connection is None:  # it was detached or invalidated
            return
        with self._lock:
            if self._watching_process != os.getpid():
                self._since.clear()  # after a fork, those are the parent's
                threading.Thread(target=self._watch, name="idle connections", daemon=True).start()
                self._watching_process = os.getpid()
            self._since[connection] = time.monotonic()

    def remove(self, connection: Any, *_: object) -> None:
        with self._lock:
            self._since.pop(connection, None)

    def _watch(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 5)
            with self._lock:
                for connection, since in list(self._since.items()):
                    if time.monotonic() > since + IDLE_SECONDS:
                        del self._since[connection]
                        connection.close()
                if not self._since:
                    self._watching_process = None
                    return


def _prefer_indexes(connection: Any, _: object) -> None:
    """Turn off sequential scans on a new connection.

    Postgres keeps a plan that it made for a small table, and would read all of a grown one for each row.
    The setting inflates the cost of the scans that remain, which would have them JIT-compiled.
    """
    connection.execute("SET enable_seqscan = off; SET jit = off")
    connection.commit()


def _require_open(connection: Any, *_: object) -> None:
    """Replace a connection that was closed as idle, and all of the pool's if Postgres has closed this one.

    An idle connection becomes readable only when it is closed. Polling for that is far quicker than a ping.
    """
    if connection.closed:
        raise sa.exc.DisconnectionError
    with _Selector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        if selector.select(0):
            raise sa.exc.InvalidatePoolError
