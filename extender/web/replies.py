import msgspec
from flask import Response


def json_reply(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, content_type="application/json")


def error_reply(message: str, status: int) -> Response:
    """The key is the one that the extender protocol uses."""
    return json_reply({"Error": message}, status)
