import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paxcast.core.errors import DataError
from paxcast.models.surroundings import PLACE_CLASSES, classify_places, surroundings
from paxcast.simulate import simulate_city

CATEGORIES = {
    "transport": ["Car Park", "amenity=bus_station", "交通设施服务;停车场", "railway=halt"],
    "dining": ["Restaurants", "amenity=fast_food", "shop=bakery", "Café", "餐饮服务;中餐厅", "coffee shop"],
    "business": ["OFFICE", "office=it", "shop=sports", "公司企业", "landuse=industrial", "industrial park"],
    "leisure": ["park", "leisure=pitch", "tourism=apartment", "风景名胜", "Leisure and sights"],
    "residential": ["building=apartments", "landuse=residential", "商务住宅;住宅区", "housing"],
    "government": ["amenity=bank", "office=government", "post office", "amenity=fire_station", "金融保险服务"],
    None: ["amenity=bench", "barn", "", None],
}


@pytest.mark.parametrize("expected", CATEGORIES)
def test_words_and_tags_find_their_class(expected):
    found = classify_places(pl.DataFrame({"category": CATEGORIES[expected]}))
    assert found.to_list() == [expected] * len(found)


def test_a_tag_may_come_as_two_columns():
    places = pl.DataFrame({"key": ["amenity", "shop"], "value": ["cafe", "shoes"]})
    assert classify_places(places).to_list() == ["dining", "business"]


@given(st.integers(0, 99), st.floats(-80, 80), st.floats(-179, 179))
def test_counts_match_the_haversine_formula(seed, lat, lon):
    lats, lons = np.random.default_rng(seed).normal([lat, lon], 0.01, (200, 2)).T
    north, across = np.radians(lats), np.radians(lons - lon)
    haversine = (
        np.sin((north - np.radians(lat)) / 2) ** 2 + np.cos(north) * np.cos(np.radians(lat)) * np.sin(across / 2) ** 2
    )
    metres = 2 * 6_371_000 * np.arcsin(haversine**0.5)
    station = pl.DataFrame({"station": ["here"], "lat": lat, "lon": lon})
    counts = surroundings(station, bus_stops=pl.DataFrame({"lat": lats, "lon": lons})).row(0)[1:]
    assert counts == tuple((metres <= radius).sum() for radius in (500, 1000, 1500))


def test_points_are_counted_by_distance_and_unplaced_stations_get_nulls():
    stations = pl.DataFrame({"station": ["here", "nowhere"], "lat": [60.0, None], "lon": [180.0, None]})
    # At 60 degrees north, a hundredth of a degree east is 556 m.
    points = pl.DataFrame({"lat": 60.0, "lon": [179.992, -179.99, -179.98, -179.97, None], "category": "cafe"})
    table = surroundings(stations, points, points)
    assert table.columns == ["station", "bus_stops_500m", "bus_stops_1000m", "bus_stops_1500m", *PLACE_CLASSES]
    assert table.rows() == [("here", 1, 2, 3, 0, 2, 0, 0, 0, 0), ("nowhere", *[None] * 9)]
    assert surroundings(stations.select("station"), bus_stops=points).row(0) == ("here", None, None, None)


def test_swapped_coordinates_and_places_without_a_category_are_refused():
    stations = pl.DataFrame({"station": ["here"], "lat": 30.2, "lon": 120.1})
    with pytest.raises(DataError, match="swapped"):
        surroundings(stations, bus_stops=stations.select(lat="lon", lon="lat"))
    with pytest.raises(DataError, match="category"):
        surroundings(stations, places=stations)


def test_the_simulated_citys_places_show_its_land_uses():
    city = simulate_city()
    table = surroundings(city.stations, city.places).join(city.stations, on="station")
    assert table.filter(land_use="residential").select(pl.col("residential") > pl.col("business")).to_series().all()
    assert table.filter(land_use="office").select(pl.col("residential") < pl.col("business")).to_series().all()
