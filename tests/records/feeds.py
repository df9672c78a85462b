"""One set of taps, cut into files at random, and the plain SQL count that every way of delivering them must give."""

from datetime import timedelta

import duckdb
import polars as pl

PASSAGES = """
    create table passages as
    select distinct * from taps where card is not null union all select * from taps where card is null
"""
FLOWS = """
    select time_bucket(interval 15 minute, time) slot, station,
           count(*) filter (direction = 'entry'), count(*) filter (direction = 'exit')
    from passages group by all order by all
"""
OD = """
    select time_bucket(interval 15 minute, time) slot, station, next.station, count(*)
    from (select *, lead({station: station, time: time, direction: direction})
                    over (partition by card order by time, direction desc, station) as next
          from passages where card is not null)
    where direction = 'entry' and next.direction = 'exit'
      and next.time - time between interval 1 minute and interval 3 hour
    group by all order by all
"""


def counted_in_sql(files):
    """Rows of time, station, entries and exits; and of time, origin, destination and trips."""
    with duckdb.connect() as database:
        database.register("taps", pl.concat(files))
        database.execute(PASSAGES)
        return database.execute(FLOWS).fetchall(), database.execute(OD).fetchall()


def random_taps(random, stations, start, hours, rides=400):
    """Few cards, so that rides of one card cross; lost taps; rides too short and too long; and some with no card."""
    entry = random.integers(0, hours * 120, rides) * 30
    ride = random.choice([0, 30, 60, 600, 1500, 3600, 10_800, 10_830], rides)
    cards = pl.Series([f"c{number}" if number < 60 else None for number in random.integers(0, 66, rides)])
    sides = (
        pl.DataFrame({"card": cards, "station": random.choice(stations, rides), "time": seconds}).with_columns(
            time=pl.lit(start) + pl.duration(seconds="time"), direction=pl.lit(direction)
        )
        for direction, seconds in (("entry", entry), ("exit", entry + ride))
    )
    return pl.concat(sides).sample(fraction=0.95, seed=int(random.integers(2**31)), shuffle=True)


def cut(random, taps, files):
    """By station, direction, hour or chance. Some taps with cards are in two files."""
    by = random.choice(["station", "direction", "hour", "chance"])
    key = {"hour": taps["time"].dt.epoch("s") // 7200, "chance": pl.Series(random.permutation(len(taps)))}.get(by)
    place = (taps[by] if key is None else key).rank("dense") % files
    place = (place + pl.Series(random.random(len(taps)) < 0.1)) % files
    carded = taps.drop_nulls("card")
    again = (carded.sample(fraction=0.05, seed=int(random.integers(2**31))) for _ in range(files))
    return [pl.concat([taps.filter(place == number), extra]) for number, extra in enumerate(again)]


def corrected(random, taps, stations):
    """Some rows are gone, some have another station, and some another time."""
    luck = pl.Series(random.random(len(taps)))
    return taps.with_columns(
        station=pl.when(luck < 0.1).then(pl.Series(random.choice(stations, len(taps)))).otherwise("station"),
        time=pl.when(luck > 0.8).then(pl.col("time") + timedelta(minutes=7)).otherwise("time"),
    ).filter(luck < 0.9)
