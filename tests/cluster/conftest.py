import threading

import pytest

from extender.cluster.api import Api
from tests.cluster.scripted_server import ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def api(server, tmp_path):
    return Api(server.kubeconfig(tmp_path / "kubeconfig"))
