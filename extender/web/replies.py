import msgspec
from flask import Response


class Failure(msgspec.Struct, rename="pascal"):
    """The key is the one that the extender protocol uses."""

    error: str


def json_reply(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, content_type="application/json")


def error_reply(message: str, status: int) -> Response:
    return json_reply(Failure(message), status)
