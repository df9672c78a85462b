"""The cells of the models' benchmark: which model runs on which data, and how."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from time import process_time
from typing import Any

import polars as pl

import paxcast
from paxcast.core.atomic import replacing

EPOCHS = 10
"""The cap for networks, but for the comparison with ResLSTM and on the Yellow Line, where they have their own."""
NETWORKS = ("mtl-stnn", "stnn", "mtl-cnn-lstm", "cnn-lstm", "cnn", "mtl-lstm", "lstm-attention", "lstm", "gru")
SIMPLE = ("usual-day", "last-week")
OWN = ("default", "best")
CHRONOS_STATIONS, CHRONOS_CUTOFFS, CHRONOS_REHEARSALS = 12, 17, 4
ARIMA_STATIONS = 20


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    file: str
    flags: dict[str, Any]
    files: dict[str, str] = field(default_factory=dict)
    slots: int = 0
    """In the test period."""


def _next_slot(name: str, title: str, file: str, start: str, slots: int = 0, **flags: str) -> Case:
    return Case(name, title, file, {"country": "CN", "start": start, "horizon": 1, "stride": 1} | flags, slots=slots)


STATIONS = (
    _next_slot("beijing-10", "Beijing, 10 min", "beijing/flows_10min.parquet", "2016-03-28", 540),
    _next_slot("beijing-30", "Beijing, 30 min", "beijing/flows_30min.parquet", "2016-03-28", 180),
    _next_slot("beijing-60", "Beijing, 60 min", "beijing/flows_30min.parquet", "2016-03-28", 90, every="1h"),
    _next_slot("hangzhou", "Hangzhou, 15 min", "hangzhou/flows.parquet", "2019-01-21", 365),
)
RESLSTM = _next_slot("beijing-15", "Beijing, 15 min", "beijing/flows_15min.parquet", "2016-03-28")
PAIRS = (
    _next_slot("od-30", "OD, 30 min", "hangzhou/od.parquet", "2019-01-21"),
    _next_slot("od-60", "OD, 60 min", "hangzhou/od.parquet", "2019-01-21", every="1h"),
)

_FLOWS = "bengaluru/flows.parquet"
_LAYOUT = {"stations": "bengaluru/stations.csv", "links": "bengaluru/links.csv"}
_AROUND = _LAYOUT | {"places": "bengaluru/places.parquet", "bus_stops": "bengaluru/bus_stops.txt"}
_OPENING = {"country": "IN-KA", "start": "2025-08-11", "end": "2025-08-19"}
_WITH_OD = _AROUND | {"trips": "bengaluru/od_by_exit_time.parquet"}
YELLOW = Case("yellow", "Next hour", _FLOWS, _OPENING | {"horizon": 1, "stride": 1}, _WITH_OD)
UNOPENED = Case("unopened", "Before opening", _FLOWS, _OPENING | {"horizon": "8d", "stride": "8d"}, _WITH_OD)
_SEPTEMBER = {"country": "IN-KA", "start": "2025-09-22", "end": "2025-09-29", "horizon": 1, "stride": 1}
WITHOUT = Case("without", "without external features", _FLOWS, _SEPTEMBER, _LAYOUT)
WITH = Case("with", "with external features", _FLOWS, _SEPTEMBER, _AROUND | {"gtfs": "bengaluru/gtfs.zip"})


@dataclass(frozen=True)
class Cell:
    case: Case
    model: str
    settings: dict[str, int] = field(default_factory=dict)
    stations: int | None = None
    """With a number, the model is given that many stations, evenly spread in the order of their names."""
    stride: int | None = None

    def path(self, cache: Path) -> Path:
        """A change to the cell is another file."""
        return cache / f"{self.case.name}.{self.model}.{zlib.crc32(repr(self).encode()):08x}.parquet"


def _cells() -> list[Cell]:
    cap = {"epochs": EPOCHS}
    cells = [Cell(RESLSTM, model) for model in ("mtl-stnn", "lstm", *SIMPLE, "default")]
    for case in STATIONS:
        cells += [Cell(case, model) for model in (*SIMPLE, "ridge", "sgd", "svr", "gbdt", "xgboost", "arima", *OWN)]
        cells += [Cell(case, model, cap) for model in NETWORKS]
        stride = case.slots // CHRONOS_CUTOFFS + 1
        cells.append(Cell(case, "chronos-2", {"rehearsals": CHRONOS_REHEARSALS}, CHRONOS_STATIONS, stride))
    for case in PAIRS:
        cells += [Cell(case, model) for model in (*SIMPLE, "od-lightgbm", "gbdt", "xgboost", *OWN)]
        cells += [Cell(case, "lstm", cap), Cell(case, "gru", cap), Cell(case, "arima", stations=ARIMA_STATIONS)]
    cells += [Cell(YELLOW, model) for model in ("k-sp-lstm", "sp-lstm", "lstm", "cnn", "default")]
    cells += [Cell(UNOPENED, model) for model in ("k-sp-lstm", "default")]
    cells += [Cell(case, "mtl-stnn", cap) for case in (WITHOUT, WITH)]
    return sorted(cells, key=lambda cell: cell.model in OWN)


CELLS = _cells()


def run_cell(cell: Cell, data: Path, cache: Path) -> None:
    from paxcast.models.neural.stnn import Neural

    case, table = cell.case, pl.read_parquet(data / cell.case.file)
    flags = case.flags | {name: data / file for name, file in case.files.items()}
    ends = [name for name in ("station", "origin", "destination") if name in table.columns]
    if cell.stations:
        names = table[ends[0]].unique().sort()
        sample = names.gather_every(len(names) // cell.stations).head(cell.stations)
        table = table.filter(pl.all_horizontal(pl.col(ends).is_in(sample.implode())))
    if cell.stride:
        flags["stride"] = cell.stride
    if case in (YELLOW, UNOPENED):
        flags["only"] = pl.read_csv(flags["stations"]).drop_nulls("opened")["station"].to_list()
        # As in the paper, the plain networks get no help with the new stations.
        Neural.hands_over = False
    started = process_time()
    result = paxcast.backtest(table, model=cell.model, settings={cell.model: cell.settings}, **flags)
    seconds = process_time() - started
    rows = result.table.with_columns(seconds=seconds, day_starts=result.past.clock.day_starts)
    with replacing(cell.path(cache)) as scratch:
        rows.drop_nulls("actual").write_parquet(scratch)
    print(f"{case.name} {cell.model}: MAE {result.scores['overall']['mae'][0]:.3f} in {seconds:.0f} s", flush=True)
