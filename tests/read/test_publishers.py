"""One known table, written in the manners of many publishers."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from paxcast.read import ReadOptions, read_data

STATIONS = ["Norte", "Plaza Mayor", "Río"]
DAYS = [date(2024, 3, 11) + timedelta(day) for day in range(6)]
DAY = timedelta(1)
HOURS = range(5, 24)
RANDOM = np.random.default_rng(0)


def known(times):
    rows = [(station, time, *RANDOM.integers(200, 3000, 2).tolist()) for time in times for station in STATIONS]
    return sorted(rows)


HOURLY = known([datetime(day.year, day.month, day.day, hour) for day in DAYS for hour in HOURS])
DAILY = known([datetime(2024, 3, 1) + timedelta(day) for day in range(31)])
WEEKLY = known([datetime(2024, 12, 2) + timedelta(weeks=week) for week in range(9)])
MONTHLY = known([datetime(year, month, 1) for year in (2022, 2023) for month in range(1, 13)])


def written(header, line, truth):
    """`line` is an f-string over the station s and its number k, the time t, entries i, exits o and the row n.

    p is a part of i, and `day` one day.
    """
    code = compile(f'f"""{line}"""', "line", "eval")
    lines = (
        eval(code, {"s": s, "k": STATIONS.index(s) + 1, "t": t, "i": i, "o": o, "n": n, "p": o % 97 + 1, "day": DAY})
        for n, (s, t, i, o) in enumerate(truth)
    )
    return "\n".join([header, *lines]).lstrip("\n").encode()


def rows(data):
    return data.table.with_columns(pl.col(pl.Categorical).cast(pl.String)).sort(pl.all()).rows()


def entries(truth):
    return [row[:3] for row in truth]


@pytest.mark.parametrize(
    ("truth", "header", "line"),
    [
        (DAILY, "사용일자,노선명,역명,승차총승객수,하차총승객수,등록일자", "{t:%Y%m%d},1호선,{s},{i},{o},20240405"),
        (DAILY, "年月日,駅名,乗車人員,降車人員,乗降人員", "{t:%Y年%m月%d日},{s},{i},{o},{i + o}"),
        (
            DAILY,
            "Datum;Wochentag;Haltestellenname;Einsteiger;Aussteiger;Anteil",
            "{t:%d.%m.%Y};{t:%a};{s};{i};{o};0,{i}",
        ),
        (DAILY, "Data;Estação;Embarques;Desembarques;Variação %", "{t:%d/%m/%Y};{s};{i};{o};{n % 40 - 20}"),
        (DAILY, "ano,mes,dia,estacion,entradas,salidas", "{t:%Y},{t:%B},{t.day},{s},{i},{o}"),
        (DAILY, "day,stop,in_adult,in_child,out_adult,out_child", "{t:%F},{s},{i - p},{p},{o - 7},7"),
        (DAILY, "day,stop,Entries (adult),Entries (child),Exits", "{t:%F},{s},{i - p},{p},{o}"),
        (DAILY, "date,station,Entries (thousands),Exits in thousands", "{t:%F},{s},{i / 1000},{o / 1000}"),
        (DAILY, "date,station,entries,exits,total,lat,lon", "{t:%F},{s},{i},{o},{i + o},40.{k}123,-3.{k}456"),
        (DAILY, "date,station,CinFlow,inFlow,outFlow,HBOinFlow", "{t:%Y%m%d},{s},{p},{i},{o},{i - p}"),
        (DAILY, "Week day,Posted,Where,Boardings,Alightings", '{t:%A},"{t:%B %d, %Y}",{s},{i},{o}'),
        (
            HOURLY,
            "FECHA;DESDE;HASTA;LINEA;ESTACION;entradas;salidas",
            "{t:%d/%m/%Y};{t:%T};{(t.hour + 1) % 24:02}:00:00;A;{s};{i};{o}",
        ),
        (HOURLY, "jour;tranche horaire;gare;montées;descentes", "{t:%F};{t.hour}H-{t.hour + 1}H;{s};{i};{o}"),
        (HOURLY, "den,hodina,stanice,in,out", "{t:%d.%m.%Y},{t.hour},{s},{i},{o}"),
        (HOURLY, "päivä,tunti,asema,in,out", "{t:%d.%m.%Y},{t.hour},{s},{i},{o}"),
        (HOURLY, "service_date,time_period,station_name,gated_entries,gated_exits", "{t:%F},({t:%T}),{s},{i},{o}"),
        (HOURLY, "bucket,last_updated,site,tapIns,tapOuts", "{t:%F %T},2024-04-01 03:12:44,{s},{i},{o}"),
        (HOURLY, "time,station,in,out", "{t - t.resolution * 1000 * (n % 2):%F %T.%f},{s},{i},{o}"),
        (HOURLY, "date,timeslot,startTime,station,inFlow,outFlow", "{t:%Y%m%d},{n % 96},{t:%H%M%S},{s},{i},{o}"),
        (HOURLY, "trip_date|region|tap_hour|Tap_Ons|Tap_Offs", "{t:%F}|{s}|{t.hour}|{i}|{o}"),
        (WEEKLY, "Year,Week,Station,Entries,Exits", "{t:%G},{t:%V},{s},{i},{o}"),
        (WEEKLY, "Week ending,Station,Entries,Exits", "{t + 6 * day:%F},{s},{i},{o}"),
        (MONTHLY, "Date,Station,Entries,Exits", "{(t + 31 * day).replace(day=1) - day:%F},{s},{i},{o}"),
        (MONTHLY[::3], "Quarter,Station,Entries,Exits", "{t:%Y} Q{t.month // 3 + 1},{s},{i},{o}"),
        (MONTHLY, "Year,Month,Station,Entries,Exits", "{t:%Y},{t:%b},{s},{i},{o}"),
        (MONTHLY, "month,station,entries,exits", "{t:%Y-%m},{s},{i},{o}"),
        (MONTHLY, "Period,station,entries,exits", "{t:%b-%y},{s},{i},{o}"),
        (MONTHLY, "사용월,역명,승차,하차", "{t:%Y%m},{s},{i},{o}"),
        (MONTHLY, "年月,駅名,乗車,降車", "{t.year}年{t.month}月,{s},{i},{o}"),
    ],
)
def test_entries_and_exits_under_any_headings(truth, header, line):
    assert rows(read_data(written(header, line, truth))) == truth


@pytest.mark.parametrize(
    ("truth", "header", "line"),
    [
        (DAILY, "JOUR;CODE_STIF_TRNS;LIBELLE_ARRET;ID_REFA_LDA;NB_VALD", "{t:%d/%m/%Y};100;{s};7{k}0;{i}"),
        (DAILY, "Date,Line,Station,Total,Paper QR,Card", "{t:%F},01,{s},{i},{p},{i - p}"),
        (DAILY, "Date,Station,Paper,Card,Total", "{t:%F},{s},{p},{i - p - 50},{i}"),
        (DAILY, "date,station,card,cash", "{t:%F},{s},{i - p},{p}"),
        (DAILY, "FECHA;ESTACION;pax_pagos;pax_franq;pax_TOTAL", "{t:%F};{s};{i - p};{p};{i}"),
        (DAILY, "tarih,durak,a,b,toplam", "{t:%F},{s},{i - p},{p},{i}"),
        (DAILY, "tarih,durak,enlem,boylam,yolcu,tatil", "{t:%F},{s},41.0{k}37,28.9{k}11,{i},{int(t.weekday() > 4)}"),
        (DAILY, "sira,tarih,durak,yolcu,oran", "{n + 1},{t:%F},{s},{i},{i / 3000:.2f}"),
        (DAILY, "date,station,ridership,transfers,temp_c,revenue", "{t:%F},{s},{i},{p},{n % 20},{i * 2}"),
        (DAILY, "date,station,Ridership (% of 2019),Ridership", "{t:%F},{s},{n % 50 + 40},{i}"),
        (DAILY, "date,route,year,week,pax", "{t:%F},{s},{t:%Y},{t:%V},{i}"),
        (DAILY, "", "{t:%F},{s},{i}"),
        (HOURLY, "", "{t:%F},{t.hour},{s},{i}"),
        (HOURLY, "", "{s}\t{t:%d/%m/%Y}\t{t:%H:%M}\t{i}"),
        (MONTHLY, "month,station,avg_weekday_rides,monthtotal", "{t:%Y-%m},{s},{p},{i}"),
        (DAILY, "date,station,actual,forecast", "{t:%F},{s},{i},{o}"),
        (MONTHLY, "anio,mes,linea,afluencia", "{t:%Y},{t.month},{s},{i}"),
    ],
)
def test_one_count_among_other_numbers(truth, header, line):
    assert rows(read_data(written(header, line, truth))) == entries(truth)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("date,station,segment,entries", "{t:%F},{s},x,{i - p}\n{t:%F},{s},y,{p}"),
        ("date,station,segment,entries", "{t:%F},{s},x,{i - p}\n{t:%F},{s},y,{p}\n{t:%F},{s},either,{i}"),
        ("date,station,ticket,entries", "{t:%F},{s},adult,{p}\n{t:%F},{s},Total,{i}"),
        ("date,station,kaart,entries", "{t:%F},{s},1,{i - p}\n{t:%F},{s},2,{p}"),
        ("fecha,linea,tipo_pago,afluencia", "{t:%F},{s},Prepago,{i - p}\n{t:%F},{s},Gratuidad,{p}"),
        ("date,station,entries", "{t:%F},{s},{i}\n{t:%F},{s.upper().replace('Í', 'I')},{i}"),
    ],
)
def test_rows_that_are_parts_totals_or_copies(header, line):
    found = rows(read_data(written(header, line, DAILY)))
    assert sorted(row[1:] for row in found) == sorted(row[1:3] for row in DAILY)


def by_time(truth):
    times = sorted({row[1] for row in truth})
    return [(time, [row[2] for row in truth if row[1] == time]) for time in times]


@pytest.mark.parametrize(
    ("extra", "cell"),
    [
        ("whole network", lambda time, counts: sum(counts)),
        ("Total", lambda time, counts: sum(counts) + 1),
        ("north side", lambda time, counts: counts[0] + counts[2]),
        ("is_holiday", lambda time, counts: int(time.day == 8)),
        ("x", lambda time, counts: int(time.weekday() > 4)),
        ("week", lambda time, counts: time.isocalendar().week),
        ("vs 2019", lambda time, counts: f"{time.day + 50}%"),
        ("recovery", lambda time, counts: time.day / 40),
        ("rain_mm", lambda time, counts: time.day % 7),
        ("ID", lambda time, counts: 7000 + time.day),
        ("day_type", lambda time, counts: "WAU"[max(time.weekday() - 4, 0)]),
    ],
)
def test_a_column_beside_stations_is_no_station(extra, cell):
    lines = (f"{time:%F},{','.join(map(str, counts))},{cell(time, counts)}" for time, counts in by_time(DAILY))
    data = read_data("\n".join([f"date,{','.join(STATIONS)},{extra}", *lines]).encode())
    assert rows(data) == entries(DAILY)
    assert {use.column: use.role for use in data.columns}[extra] == "not used"


def test_stations_with_everyday_words_in_their_names_are_kept():
    names = ["Snow Hill", "Park Row", "Holiday Inn"]
    lines = (f"{time:%F},{','.join(map(str, counts))}" for time, counts in by_time(DAILY))
    assert {row[0] for row in rows(read_data("\n".join([f"date,{','.join(names)}", *lines]).encode()))} == set(names)


def test_a_total_that_the_others_do_not_reach_is_the_count():
    lines = (f"{time:%F},{a},{b},{a + b + c}" for time, (a, b, c) in by_time(DAILY))
    data = read_data("\n".join(["date,north,south,Total", *lines]).encode())
    assert data.table["inflow"].to_list() == [sum(counts) for _, counts in by_time(DAILY)]


@pytest.mark.parametrize("name", ["Systemwide", "ALL", "Line 1 total", "Todas", "A0: All Stations"])
def test_a_row_that_sums_the_stations_is_no_station(name):
    totals = "".join(f"\n{time:%F},{name},{sum(counts)}" for time, counts in by_time(DAILY))
    assert rows(read_data(written("date,station,entries", "{t:%F},{s},{i}", DAILY) + totals.encode())) == entries(DAILY)


def test_a_station_as_large_as_two_others_is_a_station():
    text = "".join(f"{2000 + n},{s},{round(k * (6 + n / 7), 3)}\n" for n in range(9) for k, s in enumerate(STATIONS, 1))
    assert read_data(f"year,station,passengers (m)\n{text}".encode()).table["hub"].n_unique() == 3


def grid(truth, key, label):
    """One row for each station and `key` of its times, and one column for each `label`."""
    table = pl.DataFrame(
        [(s, key(t), label(t), i) for s, t, i, _ in truth], ["station", "key", "label", "n"], orient="row"
    )
    return table.pivot("label", index=["station", "key"], values="n")


@pytest.mark.parametrize(
    ("truth", "heading", "key", "label"),
    [
        (HOURLY, "날짜", "%Y-%m-%d", lambda t: f"{t.hour:02}-{t.hour + 1:02}시"),
        (HOURLY, "일자", "%Y-%m-%d", lambda t: "06시 이전" if t.hour == 5 else f"{t.hour:02}시-{t.hour + 1:02}시"),
        (DAILY, "month", "%Y-%m", lambda t: str(t.day)),
        (MONTHLY, "year", "%Y", lambda t: f"{t:%b}"),
        (MONTHLY, "年份", "%Y", lambda t: f"{t.month}月"),
        (MONTHLY, "note", "-", lambda t: f"{t:%b %Y}"),
        (MONTHLY, "note", "-", lambda t: f"{t:%Y-%m}"),
    ],
)
def test_times_across_the_top(truth, heading, key, label):
    table = grid(truth, lambda time: time.strftime(key), label).rename({"key": heading})
    assert rows(read_data(table.write_csv().encode())) == entries(truth)


@pytest.mark.parametrize(
    ("truth", "name", "header", "line"),
    [
        (HOURLY, "flow_{t:%Y%m%d}.csv", "station,hour,entries", "{s},{t.hour},{i}"),
        (HOURLY, "{t:%d-%m-%Y}.csv", "station,time,entries", "{s},{t:%H:%M},{i}"),
        (HOURLY, "{t:%F}/gates.csv", "station,time,entries", "{s},{t:%H:%M},{i}"),
        (
            HOURLY,
            "part{t:%j}.csv",
            "Entries on {t:%d %B %Y}\nPrinted 2024-05-05\nstation,hour,entries",
            "{s},{t.hour},{i}",
        ),
        (DAILY, "{t:%B %Y}.csv", "day,station,entries", "{t.day},{s},{i}"),
        (DAILY, "counts {t:%Y}.csv", "date,station,entries", "{t:%d %b},{s},{i}"),
        (DAILY, "{t:%Y}年.csv", "日期,车站,进站", "{t.month}月{t.day}日,{s},{i}"),
        (DAILY, "{t:%F}.csv", "station,entries", "{s},{i}"),
        (MONTHLY, "usage-{t:%Y}.csv", "month,station,entries", "{t:%B},{s},{i}"),
        (MONTHLY, "usage_{t:%Y%m}.csv", "station,entries", "{s},{i}"),
    ],
)
def test_the_date_may_be_in_a_name_or_a_title(tmp_path, truth, name, header, line):
    for file in {name.format(t=row[1]) for row in truth}:
        own = [row for row in truth if name.format(t=row[1]) == file]
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(written(header.format(t=own[0][1]), line, own))
    assert rows(read_data(tmp_path)) == entries(truth)


PAIRS = [(s, STATIONS[at], t, i // (at + 1)) for s, t, i, _ in HOURLY for at in range(3)]


@pytest.mark.parametrize(
    "header", ["日期,時段,進站,出站,人次", "fecha,hora,estacion_origen,estacion_destino,viajes", "d,hour,a,b,n", ""]
)
def test_pairs_under_any_headings(header):
    lines = (f"{t:%F},{t.hour},{start},{end},{trips}" for start, end, t, trips in PAIRS)
    assert rows(read_data("\n".join([header, *lines]).strip().encode())) == sorted(PAIRS)


@pytest.mark.parametrize(
    "text",
    [
        "AÑO,ID,NOMBRE,Viajeros (miles de personas)\n2001,7,A,1\n2001,9,B,3\n2002,7,A,2\n2002,9,B,4\n",
        "Unit: thousands\nyear,asema,nousijat\n2001,A,1\n2001,B,3\n2002,A,2\n2002,B,4\n",
        "Jahr;Bahnhof;Fahrgäste in Mio.;Plus %\n2001;A;0,001;1\n2001;B;0,003;2\n2002;A;0,002;5\n2002;B;0,004;3\n",
        "Station,Apr 2001 to Mar 2002,Apr 2002 to Mar 2003\nA,1000,2000\nB,3000,4000\n",
        "Station,2001-02,2002-03\nA,1000,2000\nB,3000,4000\n",
    ],
)
def test_yearly_volumes_with_units_and_unknown_headings(text):
    assert [row[:3] for row in rows(read_data(text.encode()))] == [
        ("A", 2001, 1000), ("A", 2002, 2000), ("B", 2001, 3000), ("B", 2002, 4000)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("cell", "count", "told"),
    [
        ("-1", None, "negative"),
        ("-", None, "unknown"),
        ("#N/A", None, "unknown"),
        ("<5", 2, "half"),
        ("Moins de 5", 2, "half"),
    ],
)
def test_one_odd_cell_does_not_stop_a_file(cell, count, told):
    data = read_data(written("date,station,entries", f"{{t:%F}},{{s}},{{i if n != 3 else {cell!r}}}", DAILY))
    assert [row[2] for row in rows(data)] == [count if n == 3 else row[2] for n, row in enumerate(DAILY)]
    assert told in data.notes[0] and "(1)" in data.notes[0]


@pytest.mark.parametrize(
    ("header", "line", "said"),
    [
        ("date,station,a,b", "{t:%F},{s},{i - p},{p}", "a, b"),
        ("date,station,entries", "{t:%F},{s},{i - p}\n{t:%F},{s},{p}", "--repeats sum"),
        ("date,station,entries", "{f'{t:%F},{s},5{chr(10)}' * (n == 9)}{t:%F},{s},{i}", "--repeats last"),
        ("date,station,kind,entries", "{t:%F},{s},actual,{i}\n{t:%F},{s},budget,{o}", "actual, budget"),
        ("date,station,entries", "{t:%F},{s},{i}{f'{chr(10)}soon,{s},5' * (n == 9)}", "row 12"),
        ("date,station,entries", "{t:%F},{s},{i}{f'{chr(10)}{t:%F},,5' * (n == 9)}", "Give its station"),
        ("date,station,entries", "{t:%F},{s},{i}{f'{chr(10)}{t:%F},{s},5,5' * (n == 9)}", "more cells"),
        ("date,station,entries", "{t.replace(year=2024 + (t.day == 20)):%F},{s},{i}", "2025-03-20"),
        ("date,station,entries", "{t:{'%m/%d/%Y' if t.day == 9 else '%d/%m/%Y'}},{s},{i}", "2024-09-03"),
        ("date,station,entries", "{t:%F},{s},{i}{f'{chr(10)}1970-01-01,{s},5' * (n == 9)}", "1970-01-01"),
        ("date,station,entries", "{t:%F},{s},{i}{f'{chr(10)}2024-04-{t:%d},{s},0' * (t.day < 9)}", "2024-04-01"),
        ("date,station,entries,entries", "{t:%F},{s},{i - p},{p}", "entries"),
        ("", "{t:%F},{s},{i - p},{p}", "no header"),
    ],
)
def test_following_a_refusal_works_the_first_time(follow, header, line, said):
    data, message = follow(written(header, line, DAILY))
    assert said in message and rows(data) == entries(DAILY)


@pytest.mark.parametrize("code", ["closed", "99999", "n.v.t."])
def test_a_code_for_no_count_is_asked_about(follow, code):
    data, _ = follow(written("date,station,entries", f"{{t:%F}},{{s}},{{i if n != 3 else {code!r}}}", DAILY))
    assert [row[2] for row in rows(data)] == [None if n == 3 else row[2] for n, row in enumerate(DAILY)]


def test_steady_growth_is_not_taken_for_a_counter(follow):
    data, _ = follow(written("month,station,riders", "{t:%Y-%m},{s},{50_000 + 900 * n}", MONTHLY))
    assert data.table["inflow"].to_list() == [50_000 + 900 * n for n in range(len(MONTHLY))]


def test_several_doubts_are_asked_at_once(follow):
    early = [row for row in DAILY if row[1].day <= 12]
    data, message = follow(written("date,station,a,b", "{t:%m/%d/%Y},{s},{i},{o}", early))
    assert "--dates month-first" in message and rows(data) == early


def test_small_numbers_beside_large_ones_are_asked_about(follow):
    lines = (f"{time:%F},{a * 1000},{time.day + 50},{b * 1000}" for time, (a, b, _) in by_time(DAILY))
    source = "\n".join(["date,subway,recovery,bus", *lines]).encode()
    assert set(follow(source)[0].table["station"]) == {"subway", "bus"}
    assert read_data(source, ReadOptions(across="stations")).table["station"].n_unique() == 3


def test_a_month_by_kind_of_day_is_not_taken_for_a_day(follow):
    data, message = follow(
        written(
            "month,day_type,hour,station,entries",
            "{t:%Y-%m},weekday,8,{s},{p}\n{t:%Y-%m},weekday,9,{s},{i - p}",
            MONTHLY,
        )
    )
    assert "no dates" in message and rows(data) == entries(MONTHLY)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("big5", "台北車站 西門 忠孝復興"),
        ("cp949", "서울역 강남 시청"),
        ("cp932", "新宿 渋谷 みなとみらい"),
        ("cp1250", "Můstek Anděl Křižíkova"),
        ("cp1251", "Арбатская Киевская Сокол"),
        ("cp1252", "Châtelet République Barbès"),
        ("cp1254", "Şişli Kadıköy Üsküdar"),
    ],
)
def test_regional_encodings_are_found_and_named(encoding, names):
    text = "station,date,inflow\n" + "".join(f"{name},{day},5\n" for day in DAYS for name in names.split())
    data = read_data(text.encode(encoding))
    assert set(data.table["station"]) == set(names.split()) and encoding in data.notes[0]
