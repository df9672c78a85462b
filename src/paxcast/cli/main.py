"""The `paxcast` command. Nothing heavy is imported until a verb runs."""

from __future__ import annotations

from typing import Any

import click

from paxcast.cli.demo import demo
from paxcast.cli.explore import explore
from paxcast.cli.fit import fit
from paxcast.cli.forecast import backtest, forecast, score
from paxcast.cli.ingest import ingest
from paxcast.cli.models import models
from paxcast.cli.read import read
from paxcast.cli.serve import replay, serve
from paxcast.core.errors import PaxcastError


class Verbs(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PaxcastError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Give fewer days, or wider slots with --every.") from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="paxcast")
def main() -> None:
    """Calibrated passenger forecasts from fare records or counts. Try: paxcast demo"""


for verb in (demo, read, ingest, explore, forecast, backtest, score, fit, serve, replay, models):
    main.add_command(verb)
