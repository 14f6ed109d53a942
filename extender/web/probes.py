"""Health, readiness and metrics."""

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from extender.engine.engine import Engine


def probes(engine: Engine) -> Blueprint:
    routes = Blueprint("probes", __name__)

    @routes.get("/healthz")
    def healthz() -> Response:
        return _outcome(engine.why_unhealthy())

    @routes.get("/readyz")
    def readyz() -> Response:
        return _outcome(engine.why_unhealthy() or engine.why_unready())

    @routes.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(engine.metrics.registry), content_type=CONTENT_TYPE_LATEST)

    return routes


def _outcome(problem: str | None) -> Response:
    return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")
