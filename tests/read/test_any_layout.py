"""A known table in layouts drawn at random reads back, and no bytes at all give a traceback."""

import csv
import io
import sys
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paxcast import PaxcastError
from paxcast.read import ReadOptions, read_data
from paxcast.read.header import find_header
from paxcast.read.stamps import clock_seconds, stamps

# Station, date, hour, direction, count, entries, exits and total.
LANGUAGES = [
    "Station Date Hour Direction Passengers Entries Exits Total",
    "estación fecha hora movimiento viajeros Entradas Salidas Total",
    "Gare Jour Heure Sens Voyageurs Entrées Sorties Total",
    "Haltestelle Datum Stunde Richtung Fahrgäste Einsteiger Aussteiger Gesamt",
    "역명 날짜 시간 구분 인원 승차 하차 합계",
    "駅名 日付 時間帯 区分 人数 乗車 降車 合計",
    "站点 日期 时段 方向 人次 进站 出站 合计",
]
NAMES = ["Central", "Río Seco", "Park, East", "人民广场", "007"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d.%m.%Y", "%d %b %Y", "%Y年%m月%d日"]


def random_layout(random):
    def pick(choices):
        return choices[random.integers(len(choices))]

    station, date, hour, direction, count, entries, exits, total = pick(LANGUAGES).split()
    names = random.permutation(NAMES)[: random.integers(2, 6)].tolist()
    times = [datetime(2024, 3, 12) + timedelta(day, hours=at) for day in range(3) for at in range(6, 11)]
    truth = [(name, time, *random.integers(20, 2500, 2).tolist()) for name in names for time in times]
    day, clock, separator = pick(DATES), pick(["{}", "{:02}:00", "{:02}:00:00"]), pick(",;\t|")
    grouping = pick(["", ",", ".", " "])

    def number(value):
        return f"{value:,}".replace(",", grouping)

    long = pl.DataFrame(
        [
            (name, time.strftime(day), clock.format(time.hour), side, value)
            for name, time, *both in truth
            for side, value in zip((entries, exits), both, strict=True)
        ],
        [station, date, hour, direction, count],
        orient="row",
    )
    across = pick([None, direction, hour, station])
    table = long.pivot(across, values=count) if across else long
    figures = table.select(pl.col(pl.Int64)).columns
    if across and random.random() < 0.5:
        table, figures = table.with_columns(pl.sum_horizontal(figures).alias(total)), [*figures, total]
    table = table.with_columns(pl.Series(name, list(map(number, table[name]))) for name in figures)
    extras = {
        "% of usual": random.integers(40, 120, len(table)),
        "id": np.arange(len(table)) + 1,
        "remark": ["checked"] * len(table),
        "temperature": random.normal(12, 3, len(table)).round().astype(int),
    }
    table = table.with_columns(pl.Series(name, values) for name, values in extras.items() if random.random() < 0.3)
    if across != hour and random.random() < 0.5:
        table = table.select(random.permutation(table.columns))
    rows = table[random.permutation(len(table))].rows() if random.random() < 0.5 else table.rows()
    above = pick([[], [["Gate counts"], []], [["Metro, all lines"], ["Source: the operator"]]])
    below = pick([[], [[], ["Source: the operator"]], rows[:2]])
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, quoting=pick([0, csv.QUOTE_ALL]), lineterminator=pick(["\n", "\r\n"])
    )
    writer.writerows([*above, table.columns, *rows, *below])
    return text.getvalue().encode(pick(["utf-8", "utf-8-sig", "utf-16"])), sorted(truth)


@pytest.mark.parametrize("seed", range(60))
def test_a_known_table_reads_back_from_a_random_layout(seed):
    source, truth = random_layout(np.random.default_rng(seed))
    table = read_data(source).table.with_columns(pl.col("station").cast(pl.String))
    assert sorted(table.select("station", "time", "inflow", "outflow").rows()) == truth


HEADINGS = (
    "station time date hour year month day origin destination inflow exits count Total card direction gate ticket "
    "line lat end_time slot minute hub 2019 2020 08:00 09:00 1 2 Jan Feb Mar A B % * ^a$ #row x+y"
)
CELLS = (
    "A B Total ALL in out 0 1 2 7 24 96 -1 1.234 1,5 1e400 <5 - 2019 2020 9999 99999999999999999999 2024-03-14 "
    "2024-03-15 03/04/2024 2024-02 0000-00-00 9999-12-31 2024-03-14T08:00 2024-03-14T08:07:11Z 08:00 25:61 Jan 45365.5"
)
cells = st.sampled_from(["", *CELLS.split()]) | st.text(max_size=4)


@st.composite
def tables(draw):
    headings = draw(st.lists(st.sampled_from(["", *HEADINGS.split()]), min_size=1, max_size=6))
    columns = [draw(st.lists(cells, min_size=1, max_size=3)) for _ in headings]
    rows = [[column[row % len(column)] for column in columns] for row in range(draw(st.integers(0, 12)))]
    return "\n".join(",".join(row) for row in [headings, *rows]).encode("utf-8", "replace")


def peak_megabytes():
    resource = pytest.importorskip("resource")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


@settings(max_examples=150, deadline=timedelta(seconds=20))
@given(tables() | st.binary(max_size=200))
def test_any_text_gives_a_table_or_a_message(source):
    before = peak_megabytes()
    try:
        data = read_data(source)
    except PaxcastError as error:
        assert len(str(error)) < 3000
    else:
        assert data.job == "records" or data.table.width >= 3
    assert peak_megabytes() - before < 300


@given(st.lists(st.lists(cells, max_size=5), max_size=6))
def test_any_rows_give_distinct_headings(rows):
    at, names = find_header(rows)
    assert -1 <= at <= len(rows) and len(set(names)) == len(names)


@given(st.lists(cells | st.text("0123456789-/:. TZ+apm年月", max_size=25), min_size=1, max_size=4))
def test_any_cells_give_times_or_a_message(texts):
    values = pl.Series([text.encode("utf-8", "replace").decode() for text in texts])
    assert len(clock_seconds(values)) == len(values)
    with suppress(PaxcastError):
        assert len(stamps(values, ReadOptions(timezone="Europe/Paris"), "")) == len(values)
