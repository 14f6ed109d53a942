from pathlib import Path
from typing import Annotated

import typer

from extender.cli.options import DEFAULT_LISTEN, Config, Kubeconfig, Listen, LogLevel
from extender.cluster.api import Api
from extender.cluster.settings_file import SettingsFile
from extender.engine.live import Live
from extender.web import server


def serve(
    config: Config = None,
    kubeconfig: Kubeconfig = None,
    listen: Listen = DEFAULT_LISTEN,
    state_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Keeps what must outlive a restart.")] = None,
    log_level: Annotated[LogLevel, typer.Option(help="debug adds a line for each online pod.")] = LogLevel.INFO,
) -> None:
    """Run the extender beside kube-scheduler."""
    settings_file = SettingsFile(config) if config else None
    server.serve(lambda: Live(Api(kubeconfig), settings_file, state_dir), listen, log_level)
