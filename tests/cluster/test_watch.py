from types import SimpleNamespace

import pytest

from extender.cluster import watch
from extender.cluster.api import Api
from extender.cluster.errors import StatusError, UnreachableError
from extender.cluster.kinds import PODS
from extender.engine.feeds import PodFeed
from extender.model.errors import InputError
from tests.bench import Bench
from tests.builders import declared, pod
from tests.cluster.scripted_server import HANG


def page(*items, version="1", more=None):
    return {"metadata": {"resourceVersion": version, "continue": more}, "items": list(items)}


def event(kind, item, version):
    return {"type": kind, "object": {**item, "metadata": {**item.get("metadata", {}), "resourceVersion": version}}}


@pytest.fixture
def bench():
    return Bench("a")


@pytest.fixture
def pods(api, bench):
    return watch.Watch(api, PODS, PodFeed(bench.engine))


def names(bench):
    return sorted(each.name for each in bench.state.pods.objects.values())


def test_an_empty_page_is_not_the_end_and_each_watch_resumes_where_the_last_ended(server, pods, bench):
    server.reply(page(pod("one", node="a"), more="x"))
    server.reply(page(more="y"))
    server.reply(page(pod("two", node="a")))
    server.reply(event("DELETED", pod("one", node="a"), "2"), event("BOOKMARK", {}, "9"))
    server.reply(event("ADDED", pod("three", node="a"), "10"))
    pods.step()
    pods.step()
    assert names(bench) == ["three", "two"]
    assert [each.query.get("continue") or each.query.get("resourceVersion") for each in server.requests[1:]] == list(
        "xy19"
    )


def test_a_410_inside_a_watch_leads_to_a_list_that_replaces_the_state(server, pods, bench):
    server.reply(page(pod("gone", node="a")))
    server.reply({"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}})
    pods.step()
    assert not bench.state.settling.settled(bench.now)
    server.reply(page(pod("new", node="a")))
    server.reply()
    pods.step()
    assert (names(bench), bench.state.settling.settled(bench.now)) == (["new"], True)


def test_a_list_that_expires_half_way_forgets_nothing(server, pods, bench):
    bench.put(pod("on-a-later-page", node="a"))
    server.reply(page(more="x"))
    server.reply({"code": 410}, status=410)
    pods.step()
    assert names(bench) == ["on-a-later-page"]


@pytest.mark.parametrize("fault", [HANG, b"<html>\n"], ids=["silence", "garbage"])
def test_a_broken_watch_is_a_gap_until_it_has_caught_up(server, pods, bench, monkeypatch, fault):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 0)
    monkeypatch.setattr(watch, "_GRACE_SECONDS", 0.5)
    server.reply(page())
    server.reply(fault)
    with pytest.raises(UnreachableError):
        pods.step()
    server.reply()
    pods.step()
    assert bench.filter(declared()) == []
    bench.wait(5)
    assert bench.filter(declared()) == ["a"]


def test_a_relist_that_is_asked_for_just_as_a_list_begins_is_not_lost(server, pods, monkeypatch):
    def clock():
        ticks.append(len(ticks))
        if len(ticks) == 1:
            pods.relist()  # as another thread may, right after the time has been read
        return ticks[-1]

    ticks = []
    monkeypatch.setattr(watch, "time", SimpleNamespace(monotonic=clock))
    for _ in range(2):
        server.reply(page())
        server.reply()
    pods.step()
    assert pods.listed_at == 1


def test_a_pod_that_cannot_be_read_counts_as_online_by_its_use(server, pods, bench):
    server.reply(page(declared("odd", memory="lots", node="a"), {"metadata": 7}, pod("sound", node="a")))
    server.reply()
    pods.step()
    bench.measure(pod("odd"), "9Gi")
    assert (names(bench), bench.figure("online_peak")[0]) == (["odd", "sound"], 9)


def test_a_401_picks_up_a_rotated_token(server, api, tmp_path):
    server.kubeconfig(tmp_path / "kubeconfig", token="rotated")
    server.reply({"message": "Unauthorized"}, status=401)
    server.reply({})
    with pytest.raises(StatusError, match="401: GET /version: Unauthorized"):
        api.call("GET", "/version")
    api.call("GET", "/version")
    assert [each.headers["Authorization"] for each in server.requests] == ["Bearer secret", "Bearer rotated"]


def test_a_broken_kubeconfig_is_named_and_not_quoted(tmp_path):
    (tmp_path / "kubeconfig").write_text("users: [token: hunter2\n  - {")
    with pytest.raises(InputError, match=r"kubeconfig .*kubeconfig: ") as caught:
        Api(tmp_path / "kubeconfig")
    assert "hunter2" not in str(caught.value)
