import zipfile

import polars as pl
import pytest

from paxcast.core.errors import DataError
from paxcast.read.gtfs import read_gtfs

WEEK = "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n"
TIMES = "trip_id,stop_id,stop_sequence,arrival_time,departure_time\n"
EVERY = "trip_id,start_time,end_time,headway_secs\n"


def calls(trip, stops, minute=8 * 60, step=2):
    clocks = (f"{at // 60}:{at % 60:02}:00" for at in range(minute, 9999, step))
    return "".join(f"{trip},{stop},{i},{at},{at}\n" for i, (stop, at) in enumerate(zip(stops, clocks, strict=False)))


FEED = {
    "stops": "stop_id,stop_name,stop_lat,stop_lon,parent_station\n"
    "P,Central,1.5,2.5,\nP1,Central north,1.4,2.5,P\nP2,Central south,1.6,2.5,P\n"
    "007,Park,1,2,\n7,Park,3,4,\nNA,人民广场,5,6,\nB,Bus yard,7,8,\n",
    "routes": "route_id,route_short_name,route_type\nr,Red,1\ng,Green,401\nb,12,3\n",
    "trips": "trip_id,route_id,service_id,direction_id\nout,r,w,0\nback,r,w,1\ngreen,g,w,0\nbus,b,w,0\n",
    "stop_times": TIMES
    + calls("out", ["007", "P1", "7"])
    + calls("back", ["7", "P1", "007"], 9 * 60)
    + calls("green", ["P2", "NA"], step=5)
    + calls("bus", ["B", "7"]),
    "calendar": WEEK + "w,1,1,1,1,1,0,0,20250106,20991231\n",
}


@pytest.fixture
def feed(tmp_path):
    def write(folder="", **changes):
        with zipfile.ZipFile(tmp_path / "feed.zip", "w") as archive:
            for name, text in (FEED | changes).items():
                if text is not None:
                    archive.writestr(f"{folder}{name}.txt", text)
        return tmp_path / "feed.zip"

    return write


def trains(timetable, station="人民广场"):
    return timetable.trains.filter(station=station).drop("station").rows()


def links(timetable):
    return {(frozenset(row[:2]), *row[2:]) for row in timetable.links.rows()}


def test_platforms_with_one_parent_are_one_station_and_namesakes_stay_two(feed):
    timetable = read_gtfs(feed())
    assert timetable.stations.rows() == [
        ("Central", "Central", "Green|Red", 1.5, 2.5, "P", "P1|P2"),
        ("Park (007)", "Park", "Red", 1, 2, "007", "007"),
        ("Park (7)", "Park", "Red", 3, 4, "7", "7"),
        ("人民广场", "人民广场", "Green", 5, 6, "NA", "NA"),
    ]
    assert links(timetable) == {
        (frozenset({"Central", "Park (007)"}), "Red", 2),
        (frozenset({"Central", "Park (7)"}), "Red", 2),
        (frozenset({"Central", "人民广场"}), "Green", 5),
    }
    assert trains(timetable, "Central")[:2] == [(0, 8, 0, 2), (0, 9, 1, 1)]


def test_buses_are_kept_only_where_there_is_no_rail(feed):
    assert "kept the 2 rail routes" in read_gtfs(feed()).notes[0]
    buses = read_gtfs(feed(routes="route_id,route_type\nr,3\ng,3\nb,3\n"))
    assert "Bus yard" in buses.stations["station"]


def test_a_frequency_trip_counts_once_per_run(feed):
    timetable = read_gtfs(feed(frequencies=EVERY + "green,06:00:00,07:00:00,300\ngreen,07:00:00,07:30:00,600\n"))
    # The 06:55 reaches its second stop at 07:00.
    assert trains(timetable)[:3] == [(0, 6, 0, 11), (0, 7, 0, 4), (1, 6, 0, 11)]


def test_calendar_may_be_absent(feed):
    dates = "service_id,date,exception_type\nw,20250107,1\nw,20250111,1\n"
    assert trains(read_gtfs(feed(calendar=None, calendar_dates=dates))) == [(1, 8, 0, 1), (5, 8, 0, 1)]
    undated = read_gtfs(feed(calendar=None))
    assert len(trains(undated)) == 7
    assert "every day" in undated.notes[-1]


def test_one_off_days_do_not_change_the_usual_week(feed):
    dates = "service_id,date,exception_type\nw,20250106,2\nw,20250111,1\n"
    assert trains(read_gtfs(feed(calendar_dates=dates))) == [(weekday, 8, 0, 1) for weekday in range(5)]


def test_successive_timetables_are_not_added_up(feed):
    timetable = read_gtfs(
        feed(
            calendar=WEEK + "w,1,0,0,0,0,0,0,20250106,20250331\ns,1,0,0,0,0,0,0,20250401,20250630\n",
            trips=FEED["trips"] + "summer,g,s,0\n",
            stop_times=FEED["stop_times"] + calls("summer", ["P2", "NA"]),
        )
    )
    assert trains(timetable) == [(0, 8, 0, 1)]


def test_trains_after_midnight_fall_on_the_next_weekday(feed):
    timetable = read_gtfs(feed(stop_times=TIMES + calls("green", ["P2", "NA"], 24 * 60 + 30)))
    assert trains(timetable) == [(weekday, 0, 0, 1) for weekday in range(1, 6)]


def test_direction_is_inferred_where_the_feed_has_none(feed):
    timetable = read_gtfs(feed(trips="trip_id,route_id,service_id\nout,r,w\nback,r,w\n"))
    assert {row[2] for row in trains(timetable, "Central")} == {0, 1}


def test_blank_times_are_interpolated(feed):
    timetable = read_gtfs(feed(stop_times=TIMES + "out,007,1,8:00:00,8:00:00\nout,P1,2,,\nout,7,3,8:06:00,8:30:00\n"))
    assert timetable.links["minutes"].to_list() == [3, 3]


def test_an_express_adds_no_link_but_a_loop_keeps_all_of_its_own(feed):
    express = TIMES + calls("out", ["007", "P1", "7"]) + calls("back", ["7", "007"], step=3)
    assert read_gtfs(feed(stop_times=express)).links.height == 2
    loop = TIMES + calls("out", ["007", "P1", "7", "007"]) + calls("back", ["7", "P1", "007", "7"])
    assert read_gtfs(feed(stop_times=loop)).links.height == 3


def test_a_change_between_two_stations_is_a_footpath(feed):
    transfers = "from_stop_id,to_stop_id,transfer_type,min_transfer_time\nNA,7,2,240\nP1,P2,2,60\nNA,007,3,\nB,7,0,\n"
    added = links(read_gtfs(feed(transfers=transfers))) - links(read_gtfs(feed()))
    assert added == {(frozenset({"人民广场", "Park (7)"}), "walk", 4)}


def test_a_feed_reads_the_same_however_it_was_saved(feed, tmp_path):
    clean = read_gtfs(feed())
    zipfile.ZipFile(feed()).extractall(tmp_path / "unpacked")
    windows = {name: "\ufeff" + text.replace("\n", "\r\n\r\n").replace(",", ", ") for name, text in FEED.items()}
    for other in (read_gtfs(tmp_path / "unpacked"), read_gtfs(feed("city/")), read_gtfs(feed(**windows))):
        assert other.stations.equals(clean.stations)
        assert other.links.equals(clean.links)
        assert other.trains.equals(clean.trains)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stop_times": None}, "has no stop_times.txt"),
        ({"stops": ""}, "stops.txt has no rows"),
        ({"stops": FEED["stops"].replace(",", ";")}, "no column stop_id"),
        ({"stops": FEED["stops"].encode("gb18030")}, "UTF-8"),
        ({"stops": "stop_id\nelsewhere\n"}, "matches a trip"),
        ({"stop_times": FEED["stop_times"].replace(":00,", "h,").replace(":00\n", "h\n")}, "no times"),
        ({"calendar": FEED["calendar"].replace("20250106", "06/01/2025")}, "start_date .* 20250131"),
        ({"frequencies": EVERY + "green,06:00:00,07:00:00,0\n"}, "headway_secs of zero"),
        ({"frequencies": EVERY + "green,06:00:00,99999:00:00,1\n"}, "comes to over"),
    ],
)
def test_a_broken_feed_is_refused_with_the_cause(feed, changes, message):
    with pytest.raises(DataError, match=message):
        read_gtfs(feed(**changes))


def test_a_cut_off_or_missing_file_is_refused(feed, tmp_path):
    path = feed()
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(DataError, match="whole zip file"):
        read_gtfs(path)
    with pytest.raises(DataError, match="no GTFS feed"):
        read_gtfs(tmp_path / "absent.zip")


def test_bengaluru_is_two_lines_that_cross_once(real_data):
    timetable = read_gtfs(real_data / "bengaluru" / "gtfs.zip")
    assert (timetable.stations.height, timetable.links.height) == (65, 64)
    assert timetable.stations.filter(line="Green|Purple")["stop_id"].to_list() == ["KGWA"]
    with zipfile.ZipFile(real_data / "bengaluru" / "gtfs.zip") as archive:
        times, trips = (pl.read_csv(archive.read(f"{name}.txt")) for name in ("stop_times", "trips"))
    on_sunday = times.join(trips, on="trip_id").filter(service_id="sunday").height
    assert timetable.trains.filter(weekday=6)["trains"].sum() == pytest.approx(on_sunday, rel=0.002)


def test_stops_of_one_name_close_together_are_one_station(feed):
    stops = (
        "stop_id,stop_name,stop_lat,stop_lon\nP1,Sé,1.5,2.5\nP2,SE,1.5002,2.5\n007,Park,1,2\n7,Park,3,4\nNA,End,5,6\n"
    )
    assert read_gtfs(feed(stops=stops)).stations["platform_ids"].to_list() == ["NA", "007", "7", "P1|P2"]


def test_sao_paulo_is_one_network(real_data):
    timetable = read_gtfs(real_data / "as_published/sao_paulo_gtfs.zip")
    reached, pairs = {"Sé"}, [set(row[:2]) for row in timetable.links.rows()]
    while more := {name for pair in pairs if pair & reached for name in pair} - reached:
        reached |= more
    assert reached == set(timetable.stations["station"]) and len(reached) > 160
