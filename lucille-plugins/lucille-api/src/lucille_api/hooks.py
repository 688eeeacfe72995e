"""Adds `lucille serve`."""

from pathlib import Path

import click

from lucille import hookimpl


@click.command()
@click.argument("settings_file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--host", help="The address to listen on. The default is loopback, or with a password every interface.")
@click.option("--port", type=click.IntRange(0, 65535), help="The default is 8080. 0 takes any free one.")
@click.option("--presets", type=click.Path(path_type=Path), help="A folder of configs to load, each under its name.")
def serve(settings_file: Path | None, host: str | None, port: int | None, presets: Path | None) -> None:
    """Serves the REST API, which stores configs and runs them.

    SETTINGS_FILE is YAML, as for Java Lucille. A password comes from there, or from LUCILLE_API_PASSWORD.
    Without one, the server makes a token and keeps it in .lucille/api-token.
    """
    # Every command imports this module, and FastAPI is slow to import.
    from lucille_api.server import run_server
    from lucille_api.settings import load_settings

    run_server(load_settings(settings_file, host=host, port=port, presets=presets))


@hookimpl
def lucille_commands() -> list[click.Command]:
    return [serve]
