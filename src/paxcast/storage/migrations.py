"""From each format of the model file to the next. They read plain data, and need no class of the code that wrote it."""

from __future__ import annotations

import io
import json
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, ServiceClock, stamp, stamps
from paxcast.storage.members import parquet

Members = dict[str, bytes]
_DEFAULTS_OF_FORMAT_1: dict[tuple[str, str], list[Any]] = {
    ("default", "stations"): [(150, 0.07, 63, 100, 0.4, 100), (250, 0.08, 31, 300, 0.5, 100)],
    ("default", "od"): [(100, 0.1, 31, 100, 0.5, 300)],
    **{("best", job): [(7, 3, 64, 0.004, 0.2, 0)] for job in ("stations", "od")},
}
"""Format 1 does not tell the user's settings from these, which are not to hold back a later default."""


def as_written(table: pl.DataFrame) -> pl.DataFrame:
    """A context table as a user would write it: whole days as dates, the end included, and hours as 05:30."""
    if "whole_days" in table.columns:
        table = table.with_columns(
            pl.when("whole_days").then(day.dt.strftime("%F")).otherwise(pl.col(name).dt.strftime("%F %T"))
            for name, day in (("start", pl.col("start")), ("end", pl.col("end").dt.offset_by("-1d")))
        ).drop("whole_days")
    hours = (pl.col(name) for name in {"opens", "closes"} & set(table.columns))
    return table.with_columns(
        (at // 60).cast(pl.String).str.zfill(2) + ":" + (at % 60).cast(pl.String).str.zfill(2) for at in hours
    )


def _from_format_1(members: Members) -> tuple[Members, list[str]]:
    old = {key: _plain(value, members) for key, value in json.loads(members["model.json"]).items()}
    manifest = {"paxcast_format": 2, "model": old["name"], "settings": {}, "options": old.get("options", {})}
    own, tables, notes = ({"job": "annual"}, {"counts": _years(old["annual"])}, []) if "annual" in old else _slots(old)
    new = {"model.json": json.dumps(manifest | own).encode(), "fit.zip": b""}
    return new | {f"{name}.parquet": parquet(table) for name, table in tables.items()}, notes


def _plain(value: Any, members: Members) -> Any:
    """Objects become dicts of their attributes."""
    if isinstance(value, list):
        return [_plain(item, members) for item in value]
    if not isinstance(value, dict):
        return value
    tag, inner = ("dict", value["state"].items()) if "class" in value else next(iter(value.items()))
    if tag == "dict":
        return {str(key): _plain(item, members) for key, item in inner}
    if tag in ("array", "scalar"):
        return np.load(io.BytesIO(members[inner]), allow_pickle=False)[()]
    return pl.read_parquet(members[inner]) if tag == "table" else _plain(inner, members)


def _years(state: dict[str, Any]) -> pl.DataFrame:
    hub, year = np.indices(state["past.volume"].shape).reshape(2, -1)
    figures = {name: state["past.indicators"][..., index].ravel() for index, name in enumerate(state["past.names"])}
    keys = {"hub": np.array(state["past.hubs"])[hub], "year": state["past.first_year"] + year}
    return pl.DataFrame(keys | {"passengers": state["past.volume"].ravel(), **figures}, nan_to_null=True)


def _slots(old: dict[str, Any]) -> tuple[dict[str, Any], dict[str, pl.DataFrame], list[str]]:
    setting, fit, (counts, *flows) = old["setting"], old["forecaster"], old["recent"]
    clock, job, context = setting["clock"], "stations" if counts["directions"] else "od", setting["tables"]
    groups = fit["model"].get("settings", {})
    groups = list(groups.values()) if "near" in groups else [groups]
    defaults = _DEFAULTS_OF_FORMAT_1.get((old["name"], job), [[None] * len(groups[0])])
    pairs = (zip(group.items(), usual, strict=True) for group, usual in zip(groups, defaults, strict=True))
    starts = stamp(counts["clock"]["first_day"] * DAY + clock["day_starts"])
    manifest = {
        "job": job,
        "settings": {key: value for group in pairs for (key, value), usual in group if value != usual},
        "max_steps": int(fit["reach"]),
        "learned_until": stamp(old["until"]).isoformat(),
        "counts_end": stamp(counts["end"]).isoformat(),
        "counts_minutes": int(counts["clock"]["width"]),
        "slot_minutes": int(clock["width"]),
        "first_day_starts": starts.isoformat(),
        "served_slots": [np.flatnonzero(day).tolist() for day in clock["weekly"]],
        "weekend": setting["weekend"],
        "stations": setting["stations"],
    }
    context |= {"gtfs_links": context["links"]} if "gtfs" in context else {}
    tables = {f"context/{kind}": as_written(table) for kind, table in context.items()} | {"counts": _rows(counts)}
    notes = [f"Its format kept no counts from before {starts:%F}."] * (
        counts["clock"]["first_day"] > clock["first_day"]
    )
    if flows and len(flows[0]["directions"]) == 2 and old["options"]["stamp"] == "entry":
        tables["flows"] = _rows(flows[0])
        notes += ["Its format kept no trips' end times."] * (old["options"]["delay"] != "0d")
    return manifest, tables, notes


def _rows(counts: dict[str, Any]) -> pl.DataFrame:
    """Every served slot of every station that has counts, with a blank where one is missing."""
    special = {int(day): hours for day, hours in counts["clock"]["special"].items()}
    clock, names = (
        ServiceClock(**counts["clock"] | {"special": special}),
        pl.Series(counts["stations"], dtype=pl.Categorical),
    )
    positions, sides = clock.open_positions(0, int(clock.ended(counts["end"]))), counts["directions"] or ["trips"]
    values = counts["values"].reshape(len(counts["values"]) * clock.slots, len(sides), -1)[positions]
    slot, series = np.nonzero(np.broadcast_to(~np.isnan(values).all((0, 1)), values[:, 0].shape))
    outer, inner = (names.gather(index) for index in np.divmod(series, len(names)))
    keys = {"station": inner} if counts["directions"] else {"origin": outer, "destination": inner}
    figures = {name: values[slot, side, series] for side, name in enumerate(sides)}
    return pl.DataFrame(keys | {"time": stamps(clock.time(positions[slot])), **figures}, nan_to_null=True)


MIGRATIONS = [_from_format_1]
"""Each takes a file's members, and gives those of the next format and notes on what the earlier one lacked."""
