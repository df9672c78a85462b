"""The flags that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from paxcast.core.flags import Flag

if TYPE_CHECKING:
    from paxcast.core.forecast import Forecast

Command = TypeVar("Command", bound=Callable[..., Any])

data_argument = click.argument("data", nargs=-1, required=True)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
level_flag = click.option("--level", type=float, default=90, metavar="PERCENT", help="The interval's level. [90]")
only_flag = click.option("--only", multiple=True, metavar="STATION", help="Show only this station. Repeats.")
out_flag = click.option("--out", metavar="FILE", help="Write the rows as .parquet, .csv or .xlsx.")


def flags(table: Mapping[str, Flag]) -> Callable[[Command], Command]:
    """One flag for each option of the table. One that is not given arrives as None."""

    def decorate(command: Command) -> Command:
        for name, flag in reversed(list(table.items())):
            dashed = name.replace("_", "-")
            if flag.metavar is None:
                option = click.option(f"--{dashed}/--no-{dashed}", default=None, help=flag.help)
            elif name == "column":
                option = click.option(
                    "--column", multiple=True, metavar=flag.metavar, help=flag.help, callback=_or_none
                )
            else:
                option = click.option(f"--{dashed}", metavar=flag.metavar, help=flag.help)
            command = option(command)
        return command

    return decorate


def _or_none(_context: click.Context, _flag: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...] | None:
    return values or None


def source(data: tuple[str, ...]) -> str | list[str]:
    return data[0] if len(data) == 1 else list(data)


def show(result: Forecast, as_json: bool) -> None:
    from paxcast.report import summary

    click.echo(summary.as_json(result) if as_json else summary.as_text(result))
