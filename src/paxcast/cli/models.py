"""`paxcast models`, and the flags that set a model up."""

from __future__ import annotations

import json

import click

from paxcast.cli.flags import flags, json_flag
from paxcast.core.flags import Flag

trainer_flags = flags(
    {
        "tune": Flag("BUDGET", "Search each boosted or neural model's settings: trials (20) or time (10min)."),
        "settings": Flag("FILE", "Models' settings, as JSON. --tune saves its choice here. [tuned.json]"),
        "cluster": Flag("ADDRESS", "Run models and trials on the Dask scheduler at this address."),
    }
)


@click.command()
@json_flag
def models(as_json: bool) -> None:
    """List the names that --model takes."""
    from paxcast.verbs.models import models as listing

    rows = listing()
    if as_json:
        click.echo(json.dumps([row._asdict() for row in rows], indent=2))
        return
    for title, annual in (("Counts by slot or day", False), ("Yearly volumes", True)):
        click.echo(title)
        for row in (row for row in rows if ("annual" in row.jobs) == annual):
            jobs = "" if annual else f"{', '.join(row.jobs):14}"
            click.echo(f"  {row.name:18}{jobs}{row.description}" + (f" Needs: {row.install}" if row.install else ""))
        click.echo()
    click.echo("To compare several: paxcast backtest DATA --model default --model last-week")
