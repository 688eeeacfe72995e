"""The progress bar."""

import os
import sys
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from lucille.cli.terminal import printable
from lucille.plugins.hooks import hookimpl
from lucille.results import ConnectorResult


class ProgressBar:
    """One line that shows a run's counts, and what it waits for. The bar pulses, as the total is unknown."""

    def __init__(self) -> None:
        self._progress = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", style="bold", markup=False),
            BarColumn(bar_width=16),
            TextColumn("{task.fields[counts]}", markup=False),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=5,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task("starting", total=None, counts="")

    def __enter__(self) -> Self:
        self._progress.start()
        if sys.breakpointhook is sys.__breakpointhook__ and not os.environ.get("PYTHONBREAKPOINT"):
            sys.breakpointhook = self._make_way_for_debugger
        return self

    def __exit__(self, *exception: object) -> None:
        if sys.breakpointhook == self._make_way_for_debugger:
            sys.breakpointhook = sys.__breakpointhook__
        self._progress.stop()

    def _make_way_for_debugger(self, *arguments: Any, **options: Any) -> None:
        """Stands in for `breakpoint()`, as the bar would draw over the prompt."""
        import pdb

        self._progress.stop()
        pdb.Pdb().set_trace(sys._getframe(1))

    @hookimpl
    def lucille_run_progress(self, connector: ConnectorResult) -> None:
        task = self._progress.tasks[0]
        if task.description != connector.name:
            self._progress.reset(self._task, description=connector.name)
        self._progress.update(self._task, completed=connector.succeeded)
        others = {"failed": connector.failed, "dropped": connector.dropped, "unchanged": connector.unchanged}
        counts = [f"{connector.succeeded:,} indexed ({task.speed or 0:,.0f}/s)", f"{connector.pending:,} in flight"]
        counts += [f"{count:,} {what}" for what, count in others.items() if count]
        if connector.waiting_on:
            counts.append(f"waiting for {printable(connector.waiting_on)}")
        self._progress.update(self._task, counts=", ".join(counts))
