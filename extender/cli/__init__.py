"""The `slackwater` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from extender.cli.demo import demo
from extender.cli.serve import serve
from extender.model.errors import InputError

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)
app.command()(demo)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"slackwater {version('slackwater')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Lend idle online capacity to batch work, and take it back in time."""


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"slackwater: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
