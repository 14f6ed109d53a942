"""The Flask app."""

from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from extender.engine.engine import Engine
from extender.model.errors import InputError, UnavailableError, UnknownError
from extender.web.api import api
from extender.web.probes import probes
from extender.web.replies import error_reply
from extender.web.verbs import verbs


def create_app(engine: Engine) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    if not engine.standalone:
        app.register_blueprint(verbs(engine))
    app.register_blueprint(probes(engine))
    app.register_blueprint(api(engine))

    @app.errorhandler(InputError)
    def bad_input(error: InputError) -> Response:
        return error_reply(str(error), 404 if isinstance(error, UnknownError) else 400)

    @app.errorhandler(UnavailableError)
    def not_yet(error: UnavailableError) -> Response:
        return error_reply(str(error), 503)

    @app.errorhandler(HTTPException)
    def http_error(error: HTTPException) -> Response:
        reply = error_reply(error.description or error.name, error.code or 500)
        reply.headers.extend((name, value) for name, value in error.get_headers() if name == "Allow")
        return reply

    return app
