"""`paxcast fit`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

import paxcast
from paxcast.cli.flags import data_argument, flags, json_flag, source
from paxcast.cli.models import trainer_flags
from paxcast.data.options import FLAGS

if TYPE_CHECKING:
    from paxcast.storage.model_file import SavedModel


@click.command()
@data_argument
@click.option("--out", required=True, metavar="MODEL", help="The file to write, such as city.paxcast.")
@click.option("--horizon", metavar="H", help="The furthest that it will forecast. [the next day of service]")
@click.option("--model", default="default", metavar="NAME", help="See: paxcast models.")
@trainer_flags
@flags(FLAGS)
@json_flag
def fit(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Fit a model and save it, with its context.

    Use it later with: paxcast forecast DATA --model MODEL
    """
    summary = _summary(paxcast.fit(source(data), **options))
    if as_json:
        click.echo(json.dumps(summary, indent=2, ensure_ascii=False))
        return
    ahead = f", for up to {summary['reach']} slots ahead" if "reach" in summary else ""
    click.echo("\n".join([*summary["notes"], ""]))
    click.echo(f"Fitted {summary['model']} on the data up to {summary['until']}{ahead}.")
    click.echo(f"Wrote {summary['files'][0]}. Next: paxcast forecast DATA --model {summary['files'][0]}")


def _summary(saved: SavedModel) -> dict[str, Any]:
    from paxcast.core.clock import stamp

    summary: dict[str, Any] = {"model": saved.name, "files": [str(saved.path)], "notes": saved.notes}
    if saved.slots is None:
        return summary | {"job": "annual", "until": int(saved.for_years().past.years[-1])}
    job = "od" if saved.slots.recent[0].pairs else "stations"
    return summary | {"job": job, "until": str(stamp(saved.slots.until)), "reach": saved.slots.forecaster.max_steps}
