import polars as pl
import pytest
from polars.testing import assert_frame_equal

import paxcast
from paxcast.simulate import simulate_city
from paxcast.simulate.riders import rider_days

TAPS = """card,station,time
commuter,Home,2024-04-01 08:00
commuter,Work,2024-04-01 17:00
commuter,Shop,2024-04-01 19:00
once,Home,2024-04-01 08:05
,Work,2024-04-01 17:10
,Shop,2024-04-01 19:10
alone,Zoo,2024-04-01 12:00
owl,Bar,2024-04-01 00:30
owl,Shop,2024-04-01 20:00
owl,Work,2024-04-01 23:00
"""


def test_each_ride_ends_where_its_card_next_enters(tmp_path):
    (tmp_path / "taps.csv").write_text(TAPS)
    folder = paxcast.ingest(tmp_path / "taps.csv", tmp_path / "out", every="1h", infer_exits=True)
    od = {(a, b, time.hour): trips for a, b, time, trips in folder.od().collect().rows()}
    assert od == {
        ("Home", "Work", 8): 2,
        ("Work", "Shop", 17): 2,
        ("Shop", "Home", 19): 1,
        ("Shop", "Work", 19): 1,
        ("Bar", "Shop", 0): 1,
        ("Shop", "Work", 20): 1,
        ("Work", "Shop", 23): 1,
    }
    assert folder.cleaning["inferred"] == {"next_entry": 4, "first_entry": 2, "scaled_up": 3, "no_destination": 1}
    assert (folder.cleaning["read"], folder.cleaning["kept"]) == (10, 10)


@pytest.fixture(scope="module")
def rides():
    return rider_days(simulate_city(days=4, stations=12, daily_entries=1500), 4)


def test_the_inferred_od_is_near_the_hidden_one_however_the_files_come(rides, tmp_path):
    entries = rides.select("card", station="entry_station", time="entry_time")
    od = paxcast.ingest(entries, tmp_path / "whole", infer_exits=True).od().collect()
    true = rides.group_by(origin="entry_station", destination="exit_station").len()
    daily = od.group_by(pl.col("origin", "destination").cast(pl.String)).agg(pl.sum("trips"))
    both = daily.join(true, on=["origin", "destination"], how="full").fill_null(0)
    assert od["trips"].sum() == len(rides)
    assert (both["trips"] - both["len"].cast(pl.Int64)).abs().sum() < 0.2 * len(rides)

    shuffled = entries.sample(fraction=1, shuffle=True, seed=0)
    paxcast.ingest(shuffled[::2], tmp_path / "parts", infer_exits=True)
    assert_frame_equal(paxcast.ingest(shuffled[1::2], tmp_path / "parts").od().collect(), od)
    # A morning ride's end shows only in the evening, so no forecast may know it within the day.
    assert paxcast.load(tmp_path / "whole", od=True).past.delay == 1440
    assert paxcast.forecast(tmp_path / "whole", od=True).table["mean"].sum() == pytest.approx(len(rides) / 4, rel=0.15)


def test_records_with_exits_or_without_cards_are_refused(rides, tmp_path):
    with pytest.raises(paxcast.OptionError, match="these have exits"):
        paxcast.ingest(rides[:50], tmp_path / "out", infer_exits=True)
    with pytest.raises(paxcast.DataError, match="No card enters at two stations"):
        paxcast.ingest(rides[:50].select("card", "entry_station", "entry_time"), tmp_path / "out", infer_exits=True)
    assert not (tmp_path / "out" / "flows.parquet").exists()
