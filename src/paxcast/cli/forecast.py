"""`paxcast forecast` and `paxcast backtest`."""

from __future__ import annotations

from typing import Any

import click

import paxcast
from paxcast.cli.flags import data_argument, flags, json_flag, level_flag, only_flag, out_flag, show, source
from paxcast.cli.models import trainer_flags
from paxcast.data.options import FLAGS

report_flag = click.option("--report", metavar="FILE.html", help="Write a page of charts that opens offline.")


@click.command()
@data_argument
@click.option("--horizon", metavar="H", help="Slots (4) or wall-clock time (1h, 7d). [the next day of service]")
@click.option("--model", default="default", metavar="NAME|FILE", help="See paxcast models, or a file from paxcast fit.")
@level_flag
@only_flag
@out_flag
@report_flag
@click.option("--adjust", metavar="FILE", help="Your own factors: station, start, end, factor.")
@click.option("--train-capacity", type=float, metavar="N", help="OD: passengers a train, for the trains needed.")
@click.option("--scenario", metavar="FILE", help="Annual: future indicators. [projected]")
@click.option("--counts", metavar="FILE", help="Annual: the hub's counts by slot, for its design day and peak hour.")
@trainer_flags
@flags(FLAGS)
@json_flag
def forecast(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Forecast from where the data ends.

    DATA is station counts, OD, yearly volumes, fare records or an ingested folder.
    """
    show(paxcast.forecast(source(data), **options), as_json)


@click.command()
@data_argument
@click.option("--from", "start", metavar="TIME", help="Where the test begins. [the last fifth of the data]")
@click.option("--to", "end", metavar="TIME", help="Where it ends, exclusive. [the end of the data]")
@click.option("--horizon", metavar="H", help="Slots (4) or wall-clock time (1h, 7d). [an hour; daily data, a week]")
@click.option("--stride", metavar="H", help="From one cutoff to the next. [the horizon]")
@click.option("--refit", metavar="H", help="Fit again this often. [never]")
@click.option("--model", multiple=True, metavar="NAME|FILE", help="See paxcast models, or a fitted file. Repeats.")
@level_flag
@only_flag
@out_flag
@report_flag
@click.option("--known-indicators", is_flag=True, help="Annual: use the test years' true indicators.")
@trainer_flags
@flags(FLAGS)
@json_flag
def backtest(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Forecast a stretch of the past, and score it.

    Each forecast sees only what was known at its cutoff.
    """
    show(paxcast.backtest(source(data), **options), as_json)
