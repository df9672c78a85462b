import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paxcast.core.errors import DataError
from paxcast.models.surroundings import PLACE_CLASSES, classify_places, distances, surroundings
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


@given(st.floats(-89, 89), st.floats(-180, 180), st.floats(-89, 89), st.floats(-180, 180))
def test_distances_match_the_haversine_formula(lat, lon, other_lat, other_lon):
    a, b, across = np.radians([lat, other_lat, lon - other_lon])
    haversine = np.sin((a - b) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin(across / 2) ** 2
    expected = 2 * 6_371_008.8 * np.arcsin(min(haversine, 1) ** 0.5)
    assert distances([lat, other_lat], [lon, other_lon])[0, 1] == pytest.approx(expected, abs=1)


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
