"""Runs the app under gunicorn."""

import logging
import sys
from collections.abc import Callable
from typing import Any, Protocol

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from extender.engine.engine import Engine
from extender.engine.logs import logging_config
from extender.model.errors import InputError
from extender.web.app import create_app

log = logging.getLogger(__name__)


class Service(Protocol):
    """An engine and whatever feeds it."""

    engine: Engine

    def start(self) -> None: ...

    def stop(self) -> None: ...


def serve(build: Callable[[], Service], listen: str, log_level: str) -> None:
    """Serve until a signal ends the process. `build` is called in the worker, for threads do not survive a fork."""
    _Server(build, listen, log_level).run()


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, build: Callable[[], Service], listen: str, log_level: str) -> None:
        self._build = build
        self._service: Service | None = None
        self._options = {
            "bind": [listen],
            # Holds live in memory, so there is one worker and it is never recycled.
            "workers": 1,
            "max_requests": 0,
            "worker_class": "gthread",
            "threads": 8,
            # Longer than the scheduler's 90 s, so that it never writes to a connection that we are closing.
            "keepalive": 120,
            "graceful_timeout": 10,
            "control_socket_disable": True,
            "logconfig_dict": logging_config(log_level),
            "worker_exit": self._stop,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        try:
            self._service = self._build()
        except InputError as error:
            log.error("cannot start", extra={"cause": str(error)})
            sys.exit(Arbiter.APP_LOAD_ERROR)
        self._service.start()
        return create_app(self._service.engine)

    def _stop(self, _arbiter: Any, _worker: Any) -> None:
        if self._service is not None:
            self._service.stop()
