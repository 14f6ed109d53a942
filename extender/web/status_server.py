"""The second listener. It has threads of its own, so that no slow caller here can keep the scheduler waiting."""

import logging
import socket
import threading
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from flask import Flask

from extender.model.errors import InputError
from extender.web.listeners import Address

log = logging.getLogger(__name__)

_MOST_CONNECTIONS = 64


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass


class StatusServer(ThreadingMixIn, WSGIServer):
    """Not one of gunicorn's addresses, because gunicorn gives them all the same TLS and the same threads."""

    daemon_threads = True
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, address: Address, app: Flask) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self._places = threading.Semaphore(_MOST_CONNECTIONS)
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror}") from error
        self.set_app(app)

    def server_bind(self) -> None:
        # The inherited one looks its own name up in the DNS, which can take many seconds.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="status", daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("status connection failed", exc_info=True)
