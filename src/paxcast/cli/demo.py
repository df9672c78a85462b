"""`paxcast demo`."""

from __future__ import annotations

import json

import click

import paxcast
from paxcast.cli.flags import json_flag
from paxcast.cli.serve import run_as_service


@click.command()
@click.option("--out", default="paxcast-demo", metavar="DIR", help="The folder to write. [paxcast-demo]")
@click.option("--live", is_flag=True, help="Run the live service on it instead, with its gates replayed.")
@click.option("--port", type=int, default=8750, metavar="N", help="For --live. [8750]")
@json_flag
def demo(out: str, live: bool, port: int, as_json: bool) -> None:
    """Run everything on a simulated city, and write its report."""
    if live:
        from paxcast.service.demo import live_demo

        run_as_service()
        live_demo(port)
        return
    report = paxcast.demo(out, say=lambda line: click.echo(line, err=as_json)).resolve()
    click.echo(json.dumps({"simulated": True, "report": str(report)}) if as_json else f"\nOpen the report: {report}")
