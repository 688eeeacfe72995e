"""The root command. A subcommand's module is imported only when it is used."""

import gc
import sys
from importlib import import_module
from typing import Any

import click

from lucille.cli.java_arguments import translate
from lucille.cli.process import OWN_PROCESS
from lucille.components.problems import did_you_mean
from lucille.errors import ConfigError, LucilleError
from lucille.plugins.catalog import install_hint
from lucille.plugins.hooks import HookCaller
from lucille.url_masking import mask_urls

_COMMANDS = {
    "init": "init",
    "preview": "preview",
    "run": "run",
    "validate": "inspect_config",
    "render": "inspect_config",
    "search": "search",
    "evaluate": "evaluate",
    "failures": "failures",
    "replay": "failures",
    "why": "why",
    "verify": "verify",
    "components": "components",
    "install": "install",
    "new-plugin": "new_plugin",
    "completion": "completion",
}
_PLUGIN_OF_COMMAND = {
    "worker": "lucille-kafka",
    "indexer": "lucille-kafka",
    "worker-indexer": "lucille-kafka",
    "serve": "lucille-api",
}


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list({**_COMMANDS, **_plugin_commands()})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return _plugin_commands().get(cmd_name)
        command: click.Command = getattr(
            import_module(f"lucille.cli.{_COMMANDS[cmd_name]}"), cmd_name.replace("-", "_")
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if not ctx.resilient_parsing and self.get_command(ctx, name) is None:
            if plugin := _PLUGIN_OF_COMMAND.get(name):
                ctx.fail(f'"{name}" needs a plugin. {install_hint(plugin)}')
            advice = f" To run it: lucille run {name}" if name.endswith(".conf") else ""
            ctx.fail(f'No command is called "{name}".{advice or did_you_mean(name, self.list_commands(ctx))}')
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            click.echo(mask_urls(str(error)), err=True)
            if len(error.problems) > 1:
                click.echo(f"\n{len(error.problems)} problems", err=True)
            ctx.exit(2)
        except LucilleError as error:
            raise click.ClickException(mask_urls(str(error))) from error
        except KeyboardInterrupt:
            ctx.exit(130)


def _plugin_commands() -> dict[str, click.Command]:
    return {command.name: command for commands in HookCaller()("lucille_commands") for command in commands or ()}


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="lucille-core", prog_name="lucille")
def lucille() -> None:
    """Reads documents, enriches them, and writes them to a search engine, as one config file describes."""


def main() -> None:
    gc.set_threshold(50_000)  # Documents are many and hold no cycles.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # An id may hold anything.
    lucille.main(translate(sys.argv[1:]), prog_name="lucille", obj=OWN_PROCESS)
