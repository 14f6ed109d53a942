"""Read routes about nodes."""

from flask import Blueprint, Response, abort

from extender.engine.engine import Engine
from extender.policy.kill_order import kill_order
from extender.web.replies import json_reply


def nodes(engine: Engine) -> Blueprint:
    routes = Blueprint("nodes", __name__, url_prefix="/v1/nodes")

    @routes.get("/<name>/victims")
    def victims(name: str) -> Response:
        with engine.locked() as (state, now):
            if state.nodes.rows.get(name) not in state.nodes.objects:
                abort(404, f"there is no node {name}")
            return json_reply(kill_order(state, name, now))

    return routes
