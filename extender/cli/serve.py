from pathlib import Path
from typing import Annotated

import typer

from extender.cli.options import DEFAULT_LISTEN, Config, Kubeconfig, Listen, LogLevel
from extender.cluster.api import Api
from extender.cluster.settings_file import SettingsFile
from extender.engine.live import Live
from extender.engine.standalone import Standalone
from extender.web import server


def serve(
    config: Config = None,
    kubeconfig: Kubeconfig = None,
    listen: Listen = DEFAULT_LISTEN,
    state_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Keeps what must outlive a restart.")] = None,
    standalone: Annotated[
        bool, typer.Option("--standalone", help="Connect to no cluster, and only score snapshots.")
    ] = False,
    log_level: Annotated[LogLevel, typer.Option(help="debug adds a line for each online pod.")] = LogLevel.INFO,
) -> None:
    """Run the extender beside kube-scheduler."""
    settings_file = SettingsFile(config) if config else None

    def build() -> server.Service:
        return Standalone(settings_file) if standalone else Live(Api(kubeconfig), settings_file, state_dir)

    server.serve(build, listen, log_level)
