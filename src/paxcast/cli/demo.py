"""`paxcast demo`."""

from __future__ import annotations

import json

import click

import paxcast
from paxcast.cli.flags import json_flag


@click.command()
@click.option("--out", default="paxcast-demo", metavar="DIR", help="The folder to write. [paxcast-demo]")
@json_flag
def demo(out: str, as_json: bool) -> None:
    """Run everything on a simulated city, and write its report."""
    report = paxcast.demo(out, say=lambda line: click.echo(line, err=as_json)).resolve()
    click.echo(json.dumps({"simulated": True, "report": str(report)}) if as_json else f"\nOpen the report: {report}")
