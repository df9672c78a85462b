"""pandas frames and Series as Polars frames, with their index as columns."""

from __future__ import annotations

from typing import Any

import polars as pl

from paxcast.read.names import match

_CLOCKS = ("time", "date", "entry_time")
_TIMES = ("datetime64", "datetime", "date", "period")


def from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column through NumPy, since `pl.from_pandas` needs PyArrow for text."""
    if frame.ndim == 1:
        frame = frame.to_frame("count" if frame.name is None else frame.name)
    # An index with no name beside a column of times or stations only numbers the rows, as after a concat or a filter.
    own = match(list(map(str, frame.columns)), ["station", "origin", "year", *_CLOCKS], {})
    index = _index(frame.index, bool(own.keys() & {"year", *_CLOCKS}), bool(own.keys() & {"station", "origin"}))
    columns = {name: _column(level.to_series()) for name, level in index.items()}
    for name, values in frame.items():
        heading = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        columns.setdefault(heading, _column(values))
    return pl.DataFrame(columns)


def _index(index: Any, timed: bool, keyed: bool) -> dict[str, Any]:
    """The levels that say something. One with no name is the time, the year or the station, by what it holds."""
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    named = {str(level.name): level for level in levels if level.name is not None}
    labels = []
    for level in (level for level in levels if level.name is None and len(level)):
        if level.inferred_type in _TIMES or (level.inferred_type == "string" and level.str.match(r"\d{4}-\d").all()):
            named.setdefault("time", level)
        elif not timed and len(levels) == 1 and level.dtype.kind in "iu" and 1900 <= level.min() <= level.max() <= 2100:
            named.setdefault("year", level)
        elif not keyed and (level.dtype.kind not in "iu" or (len(levels) > 1 and not timed)):
            labels.append(level)
    return dict(zip(("origin", "destination") if len(labels) == 2 else ("station",), labels, strict=False)) | named


def _column(values: Any) -> pl.Series:
    if str(values.dtype).startswith("period"):
        values = values.dt.start_time
    zone = str(getattr(values.dtype, "tz", None) or "")
    if zone == "UTC" or ("/" in zone and "(" not in zone):
        instants = pl.Series(values.dt.tz_convert(None).to_numpy("datetime64[us]"))
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if values.dtype.kind == "M":
        return pl.Series(values.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if values.dtype.kind in "iuf":
        return pl.Series(values.to_numpy(), nan_to_null=True)
    codes, distinct = values.factorize()
    return pl.Series([None, *map(str, distinct)], dtype=pl.String).gather(codes + 1)
