"""`paxcast ingest`."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from paxcast.ingest import Ingestion
    from paxcast.read import Reading

Command = TypeVar("Command", bound=Callable[..., Any])

_READING_FLAGS = (
    click.option("--column", multiple=True, metavar="PLAIN=NAME", help="Name a column, like station=站名. Repeats."),
    click.option("--timezone", metavar="ZONE", help="The city's zone, for clock changes and stamps with an offset."),
    click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read 03/04/2024."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, where 1.234 is unclear."),
    click.option("--sheet", metavar="NAME", help="Read only this sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="The text's encoding, if not UTF, GB18030 or Western."),
    click.option("--counters/--no-counters", default=None, help="Whether the figures are running gate counters."),
    click.option("--entry-code", metavar="CODES", help="What the direction column calls an entry, like 1 or 21,23."),
    click.option("--exit-code", metavar="CODES", help="What it calls an exit."),
)


def reading_flags(command: Command) -> Command:
    """The flags that say how to read a file. `take_reading` collects them."""
    for flag in reversed(_READING_FLAGS):
        command = flag(command)
    return command


def take_reading(options: dict[str, Any]) -> Reading:
    from paxcast.read import Reading, parse_columns

    names = ("timezone", "dates", "decimal", "sheet", "encoding", "counters", "entry_code", "exit_code")
    return Reading(parse_columns(options.pop("column")), **{name: options.pop(name) for name in names})


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="The folder to make, or to add to.")
@click.option("--every", metavar="LENGTH", help="Slot width.  [default: 15min]")
@click.option("--shortest-ride", metavar="LENGTH", help="Shorter rides are no trips.  [default: 1min]")
@click.option("--longest-ride", metavar="LENGTH", help="Longer rides are no trips.  [default: 3h]")
@click.option("--service-hours", metavar="FROM-TO", help="Drop entries outside these hours, like 05:00-01:00.")
@click.option("--stations", metavar="FILE", help="A list of stations; any other is unknown.")
@click.option("--exclude-ticket", multiple=True, metavar="TYPE", help="Leave out a ticket type, like staff. Repeats.")
@click.option("--by-ticket", is_flag=True, help="Also write flows_by_ticket.parquet.")
@click.option("--rejects", metavar="FILE", help="List each dropped record's file, row and reason (.csv or .parquet).")
@click.option("--replace", is_flag=True, help="Start the folder afresh instead of adding to it.")
@click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
@reading_flags
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
def ingest(files: tuple[str, ...], out: str, as_json: bool, **options: Any) -> None:
    """Turn raw fare records into clean station flows and OD.

    FILES are CSV, Parquet or Excel files, folders or patterns, with one row per trip or per tap.
    """
    from paxcast.api.ingest import ingest as run

    reading = take_reading(options)
    summary = _summary(run(list(files), out, reading=reading, **options))
    click.echo(json.dumps(summary, indent=2) if as_json else _readable(summary, out))


def _summary(result: Ingestion) -> dict[str, Any]:
    from paxcast.core.spans import spell
    from paxcast.ingest.store import OUTPUTS

    return result.cleaning | {
        "every": spell(result.every),
        "read_now": result.read,
        "already_there": result.already_there,
        "files": [str(result.folder / name) for name in OUTPUTS if (result.folder / name).exists()],
        "notes": result.notes,
    }


def _readable(summary: dict[str, Any], out: str) -> str:
    from pathlib import Path

    from paxcast.ingest import REASONS

    lines = [*summary["notes"], ""]
    if summary["read_now"] != summary["read"] or summary["already_there"]:
        lines.append(f"Read {summary['read_now']:,} records, of which {summary['already_there']:,} were there already.")
    first, last = (summary[end][:16].replace("T", " ") for end in ("first_record", "last_record"))
    lines.append(f"{out} holds {summary['read']:,} records from {first} to {last}, in {summary['every']} slots:")
    rows = {"kept": summary["kept"], **{REASONS[reason]: count for reason, count in summary["dropped"].items()}}
    width = len(f"{summary['read']:,}")
    lines += [f"  {count:>{width},}  {count / summary['read']:6.1%}  {what}" for what, count in rows.items()]
    if summary["dropped"].keys() & {"no_exit", "no_entry", "ride_too_short", "ride_too_long"}:
        lines.append("Unmatched taps and odd rides are left out of the OD, but still count in the flows.")
    lines += ["", f"Wrote {', '.join(Path(name).name for name in summary['files'])}. Next: paxcast forecast {out}"]
    return "\n".join(lines)
