"""Fixtures for tests against a real control plane. Each xdist worker starts its own, on first use."""

from contextlib import closing

import pytest

from tests.rig import programs
from tests.rig.cluster import Cluster
from tests.rig.control_plane import PROGRAMS, ControlPlane
from tests.rig.metrics_server import MetricsServer
from tests.rig.proxy import Proxy
from tests.rig.usage import Usage


def pytest_configure(config):
    config.pluginmanager.register(programs)


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    programs.require(*PROGRAMS)
    with closing(ControlPlane(tmp_path_factory.mktemp("control-plane"))) as control_plane:
        control_plane.start()
        yield control_plane


@pytest.fixture(scope="session")
def metrics_server(control_plane):
    with closing(MetricsServer(Usage(), control_plane.credentials)) as server:
        server.register(control_plane.api)
        yield server


@pytest.fixture
def cluster(tmp_path, control_plane, metrics_server):
    """An empty cluster. Add nodes, then call `start`."""
    with closing(Cluster(tmp_path, control_plane, metrics_server.usage)) as cluster:
        yield cluster


@pytest.fixture
def proxy(cluster):
    """Stands between Slackwater and the API server."""
    with closing(Proxy(cluster.control_plane.port)) as proxy:
        cluster.slackwater.connect_to(proxy.port)
        yield proxy
