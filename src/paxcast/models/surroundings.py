"""What lies around each station: bus stops, and places in six classes."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.core.network import EARTH_METRES

BUS_STOP_METRES = (500, 1000, 1500)
PLACE_METRES = 800
"""About ten minutes on foot."""

# For each class: English words, matched whole and in the plural too, and Chinese words, matched anywhere.
_WORDS = {
    "transport": (
        "transport,transportation,transit,bus,bus stop,bus station,coach station,train station,rail,railway,metro,"
        "subway,tram,airport,aerodrome,ferry,ferry terminal,taxi,parking,car park,park and ride,fuel,gas station,"
        "petrol station,charging station,bicycle rental,bike share,car rental,car sharing,station",
        "交通,公交,巴士,地铁,地鐵,车站,車站,高铁,客运,机场,機場,码头,停车,停車,加油站,充电站,出租车",
    ),
    "dining": (
        "dining,restaurant,food,food court,catering,cafe,coffee,coffee shop,tea,tea house,bar,pub,biergarten,"
        "canteen,eatery,diner,bakery,bakeries,pastry,confectionery,ice cream,snack",
        "餐,美食,饭店,飯店,小吃,咖啡,茶,酒吧,食堂,甜品,糕饼,冷饮,火锅",
    ),
    "business": (
        "business,businesses,business park,office,office park,company,companies,corporate,enterprise,commercial,"
        "commerce,industrial,industrial park,industry,factory,factories,warehouse,coworking,conference centre,"
        "shop,shopping,store,retail,mall,market,marketplace,supermarket,pharmacy,pharmacies",
        "公司,企业,企業,商务,商務,商业,商業,写字楼,寫字樓,办公,辦公,楼宇,工厂,产业园,购物,購物,商场,商場,商店,超市,市场,便利店",
    ),
    "leisure": (
        "leisure,sight,sightseeing,scenic,tourism,tourist,attraction,recreation,entertainment,park,garden,playground,"
        "cinema,theatre,theater,museum,gallery,galleries,art,zoo,stadium,arena,sport,gym,fitness,swimming pool,"
        "nightclub,casino,events venue,community centre,place of worship,temple,church,churches,mosque,monastery,"
        "monument,beach,hotel,hostel,resort",
        "休闲,休閒,娱乐,娛樂,风景,風景,名胜,景点,景點,景区,旅游,旅遊,公园,公園,影院,剧院,博物馆,体育,體育,运动,健身,寺,酒店,宾馆,住宿",
    ),
    "residential": (
        "residential,residence,housing,housing estate,house,home,apartment,flat,condominium,dormitory,dormitories,"
        "detached,terrace,bungalow,villa",
        "住宅,商务住宅,小区,小區,公寓,居住,居民,宿舍,别墅,社区,房地产",
    ),
    "government": (
        "government,government office,civic,public building,townhall,town hall,city hall,court,courthouse,embassy,"
        "police,police station,fire station,post office,finance,financial,bank,atm,insurance,bureau de change,"
        "money transfer,money lender,school,college,university,universities,kindergarten,education,library,libraries,"
        "hospital,clinic,doctor,dentist,healthcare,medical",
        "政府,机关,機關,法院,公安,派出所,邮局,金融,银行,銀行,保险,证券,学校,學校,大学,中学,小学,科教,教育,图书馆,医院,醫院,医疗",
    ),
}
PLACE_CLASSES = tuple(_WORDS)
"""`business` takes in shops, `leisure` sights and hotels, and `government` finance, schools and hospitals."""

# OpenStreetMap keys that settle the class, bar those values that belong to the class after it.
_OSM_KEYS = {
    **dict.fromkeys(("shop", "craft"), ("business", "dining")),
    "office": ("business", "government"),
    **dict.fromkeys(("leisure", "tourism", "historic"), ("leisure", "leisure")),
    "healthcare": ("government", "government"),
    **dict.fromkeys(("public_transport", "railway", "aeroway"), ("transport", "transport")),
}


def surroundings(
    stations: pl.DataFrame,
    places: pl.DataFrame | None = None,
    bus_stops: pl.DataFrame | None = None,
    place_metres: float = PLACE_METRES,
) -> pl.DataFrame:
    """A row for each station: bus_stops_500m, _1000m and _1500m, and a count for each of `PLACE_CLASSES`.

    A table that is not given adds no columns. A station with no coordinates has nulls.
    """
    centres = _points(stations, "stations")
    counts: dict[str, np.ndarray] = {}
    if bus_stops is not None:
        points = _points(bus_stops, "bus stops")
        counts |= {f"bus_stops_{metres}m": _within(centres, points, metres) for metres in BUS_STOP_METRES}
    if places is not None:
        points, classes = _points(places, "places"), classify_places(places)
        counts |= {
            name: _within(centres, points[classes.eq_missing(name).to_numpy()], place_metres) for name in PLACE_CLASSES
        }
    return stations.select("station").with_columns(
        pl.Series(name, count, nan_to_null=True).cast(pl.Int64) for name, count in counts.items()
    )


def classify_places(places: pl.DataFrame) -> pl.Series:
    """Each place's class, or null, from `category` (words or a key=value tag), `tag`, or `key` and `value`."""
    sources = [pl.col(name).cast(pl.String) for name in ("category", "tag") if name in places.columns]
    if {"key", "value"} <= set(places.columns):
        sources.append(pl.format("{}={}", "key", "value"))
    if not sources:
        raise DataError("The places have no category. Add a column `category`, with words or tags like amenity=cafe.")
    labels = places.select(label=pl.coalesce(sources).str.to_lowercase())
    tags = labels.unique().with_columns(
        key=pl.col("label").str.extract(r"^\s*(\w+)\s*="),
        words=pl.col("label").str.replace(r"^[^=]*=", "").str.replace_all("é", "e").str.replace_all(r"[\s_-]+", " "),
    )
    # The first word found wins and then the longest, so `car park` is no park, and of nested categories the broadest.
    english, chinese = (
        {word: name for name, lists in _WORDS.items() for word in lists[language].split(",")} for language in (0, 1)
    )
    plain, unspaced = ("|".join(sorted(words, key=len, reverse=True)) for words in (english, chinese))
    found = pl.col("words").str.extract_groups(rf"(?-u:\b)({plain})s?(?-u:\b)|({unspaced})")
    word = pl.coalesce(found.struct[0], found.struct[1])
    by_word = word.replace_strict(english | chinese, default=None, return_dtype=pl.String)
    by_key, exception = (
        pl.col("key").replace_strict({key: names[i] for key, names in _OSM_KEYS.items()}, default=None) for i in (0, 1)
    )
    tags = tags.with_columns(
        pl.when(by_word == exception).then(by_word).otherwise(pl.coalesce(by_key, by_word)).alias("class")
    )
    return labels.join(tags, on="label", how="left", maintain_order="left")["class"]


def _points(table: pl.DataFrame, what: str) -> np.ndarray:
    lat, lon = (
        table[name].cast(pl.Float64).to_numpy() if name in table.columns else np.full(table.height, np.nan)
        for name in ("lat", "lon")
    )
    if (np.abs(lat) > 90).any() or (np.abs(lon) > 360).any():
        raise DataError(f"Some {what} are off the globe. Give lat and lon in degrees, and check they are not swapped.")
    return np.radians(np.column_stack([lat, lon]))


def _within(centres: np.ndarray, points: np.ndarray, metres: float) -> np.ndarray:
    from sklearn.neighbors import BallTree

    counts, placed = 0 * centres.sum(1), np.isfinite(centres).all(1)
    if len(points := points[np.isfinite(points).all(1)]) and placed.any():
        tree = BallTree(points, metric="haversine")
        counts[placed] = tree.query_radius(centres[placed], metres / EARTH_METRES, count_only=True)
    return counts
