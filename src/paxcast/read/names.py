"""The one table of what agencies call their columns and values, in English and Chinese."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from paxcast.core.errors import some_of

# Plain name -> other names, likeliest first. Case, spaces, punctuation and units in brackets do not matter.
_SPELLINGS = {
    "station": "station_id station_code stop_id station_complex_id station_no station_name stop_name station_complex "
    "stop stations stn gtfs_stop_id map_id unique_id 站点 车站 站名 站点名称 车站名称 车站名 站点名 站点编号 车站编号 "
    "站点编码 车站编码 站点id 车站id 地铁站",
    "time": "timestamp datetime date_time event_timestamp time_period_start period_start interval_start slot_start "
    "start_time transit_timestamp transaction_time transaction_datetime tap_time txn_time deal_time deal_date "
    "valid_time time_stamp ds start 时间 日期时间 交易时间 刷卡时间 开始时间 统计时间",
    "date": "service_date business_date operating_date travel_date transaction_date operating_day service_day "
    "日期 运营日期 运营日 交易日期 统计日期",
    "hour": "hour_of_day hr hours time_of_day time_slot slot time_period period interval time_band hour_beginning "
    "小时 时段 时间段 时刻",
    "minute": "分钟",
    "month": "月 月份",
    "day": "day_of_month 日",
    "year": "yr fiscal_year calendar_year years 年 年份 年度",
    "until": "time_period_end period_end interval_end slot_end end_time 结束时间",
    "inflow": "entries entry total_entries in ins in_flow in_count entry_count entrances boardings boarding ons "
    "tap_ins taps_in tap_in check_ins inbound passengers_in in_nums station_entries cumulative_entries entry_counter "
    "进站 进站量 进站人数 进站客流 进站客流量 进站人次 入站 入站量 入站人数 入站客流 进闸人数 累计进站",
    "outflow": "exits exit total_exits out outs out_flow out_count exit_count alightings alighting offs "
    "tap_outs taps_out tap_out check_outs outbound passengers_out out_nums station_exits cumulative_exits exit_counter "
    "出站 出站量 出站人数 出站客流 出站客流量 出站人次 出闸人数 累计出站",
    "count": "ridership rides passengers trips counts passenger_count pax riders volume flow journeys taps value "
    "counter reading cumulative y 客流 客流量 人数 人次 客运量 数量",
    "trips": "ridership count rides passengers journeys trip_count num_trips passenger_count pax riders volume flow "
    "estimated_average_ridership value 客流 客流量 人数 人次 od量 od客流 数量",
    "origin": "entry_station origin_station origin_station_id origin_id origin_station_name origin_stop from_station "
    "start_station start_station_id start_station_name entry_station_id entry_station_name in_station station_in "
    "tap_in_station boarding_station boarding_stop entry_stop o_station from "
    "进站名称 进站站点 进站车站 进站站名 进站编号 入站站点 起点 起点站 起始站 出发站 上车站点",
    "destination": "exit_station destination_station destination_station_id destination_id destination_station_name "
    "destination_stop to_station end_station end_station_id end_station_name exit_station_id exit_station_name "
    "out_station station_out tap_out_station alighting_station alighting_stop exit_stop d_station dest to "
    "出站名称 出站站点 出站车站 出站站名 出站编号 终点 终点站 到达站 目的站 下车站点",
    "entry_time": "entry_datetime entry_timestamp in_time time_in tap_in_time check_in_time boarding_time entered_at "
    "started_at origin_time departure_time 进站时间 入站时间 进闸时间 进站时刻 上车时间 出发时间",
    "exit_time": "exit_datetime exit_timestamp out_time time_out tap_out_time check_out_time alighting_time exited_at "
    "ended_at destination_time arrival_time 出站时间 出闸时间 出站时刻 下车时间 到达时间",
    "entry_date": "in_date 进站日期",
    "exit_date": "out_date 出站日期",
    "card": "card_id card_no card_number card_num token_id user_id card_hash smartcard_id ticket_id ticket_no "
    "media_id passenger_id rider_id customer_id 卡号 票卡号 逻辑卡号 卡id 用户id 乘客id 用户编号",
    "direction": "fare_action deal_type tap_type transaction_type txn_type in_out entry_exit event_type action dir "
    "tap is_entry status 方向 进出站 进出 进出站类型 进出站标志 交易类型",
    "ticket": "ticket_type card_type fare_type fare_product rider_category pay_type payment_method fare_class "
    "fare_class_category fare_media_id passenger_type 票种 票卡类型 卡类型 票卡种类 支付方式 渠道编号",
    "gate": "gate_id gate_no turnstile turnstile_id device device_id entrance c_a unit scp 闸机 闸机号 闸机编号 "
    "设备编号 出入口",
    "mode": "transit_mode transport_mode 交通方式",
    "vehicle": "vehicle_id",
    "riders": "num_riders",
    "hub": "entity country country_name airport terminal port station station_name city region name "
    "枢纽 车站 站名 机场 城市 地区 国家",
    "passengers": "passenger_volume passengers_carried annual_passengers total_passengers ridership pax volume "
    "旅客发送量 客运量 旅客吞吐量 发送量 客流量",
    "indicator": "indicator_name series series_name variable item 指标 项目",
    "scenario": "情景 方案",
    "name": "station_name stop_name event event_name title holiday holiday_name description 名称 站点名称 "
    "车站名称 站名 活动 活动名称 节日",
    "line": "lines line_name line_id route route_id 线路 线路名称 所属线路",
    "lat": "latitude stop_lat gtfs_latitude y 纬度",
    "lon": "longitude lng long stop_lon gtfs_longitude x 经度",
    "opened": "opening opening_date open_date opened_on date_opened opens 开通日期 开通时间",
    "closed": "closing_date close_date closed_on date_closed 关闭日期 停运日期",
    "alias": "aliases former_name old_name 别名 曾用名",
    "land_use": "用地 用地类型 用地性质",
    "expected_daily": "expected_ridership 预计日客流",
    "capacity": "容量 运能 运力",
    "from_station": "from from_stop from_stop_id origin source 起点 起点站 起始站",
    "to_station": "to to_stop to_stop_id destination target 终点 终点站",
    "minutes": "travel_time run_time travel_minutes 运行时间 分钟",
    "start": "start_time start_date starts begin from date time 开始 开始时间 开始日期 日期",
    "end": "end_time end_date ends until to 结束 结束时间 结束日期",
    "kind": "type category event_type day_type 类型 类别",
    "attendance": "attendees crowd expected_attendance 人数 观众人数",
    "factor": "multiplier 系数",
    "opens": "open opening_time first_train 首班 首班车",
    "closes": "close closing_time last_train 末班 末班车",
    "issued": "issued_at issue_time 发布时间",
    "category": "tag osm_tag type kind fclass 类别 类型 大类",
}

_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """A name without its case, punctuation and units."""
    text = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", _BRACKETS.sub("", text) or text)


def _words(text: str) -> frozenset[str]:
    return frozenset(map(bare, text.split()))


NAMES = {plain: [bare(name) for name in (plain, *others.split())] for plain, others in _SPELLINGS.items()}
KNOWN = frozenset(name for names in NAMES.values() for name in names if len(name) > 1)

ENTRY = _words(
    "in entry entries enter entered entrance inflow inbound tap_in tap_on touch_in touch_on check_in swipe_in gate_in "
    "board boarding boardings transfer_entrance metro_entry i 进 入 进站 入站 进闸 地铁入站 地铁进站 进站量 进站客流"
)
EXIT = _words(
    "out exit exits exited outflow outbound egress tap_out tap_off touch_out touch_off check_out swipe_out gate_out "
    "alight alighting alightings transfer_exit metro_exit o 出 出站 出闸 地铁出站 出站量 出站客流"
)
RAIL = _words("metro subway rail train 地铁")
ON_OFF = {"on": "inflow", "off": "outflow"}
"""Directions as the values of a column, though not as words in a name."""
FARE = _words("fare amount price cost fee deal_money 费用 金额 票价 价格 交易金额")
BUS = _words("bus coach 巴士 公交 公交车 公共汽车")
TOP_UP = _words("top_up recharge reload load add add_value purchase sale refund 充值 售票 退款")
TOTAL = _words(
    "total totals grand_total subtotal sum all all_day all_stations daily daily_total system_total whole_day "
    "合计 总计 小计 总和 全天 全日 全网 全部"
)
BLANK = _words("na n/a nan nat null none nil nd 无 缺失") | {""}
"""What stands for no number or no time. As `bare` drops punctuation, a dash or `..` is among them."""

PASSENGER_WORDS = re.compile(r"passenger|ridership|旅客|客运|客流", re.IGNORECASE)
INDICATOR_WORDS = re.compile(r"gdp|population|income|employ|touris|price|生产总值|人口|收入|就业|旅游", re.IGNORECASE)
COUNTER_WORDS = re.compile(r"cumulative|counter|reading|register|累计|读数", re.IGNORECASE)


def match(columns: Sequence[str], wanted: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """Plain name -> the table's name. The user's word comes first, then plain names, then the order of `wanted`.

    A name given as `none` is left unmatched.
    """
    wanted = [plain for plain in wanted if given.get(plain, "").lower() != "none"]
    free = {column: bare(column) for column in columns}
    found: dict[str, str] = {}

    def take(plain: str, names: Iterable[str]) -> None:
        column = next((column for name in names for column, text in free.items() if text == name), None)
        if plain not in found and column is not None:
            found[plain] = column
            del free[column]

    for plain in wanted:
        if given.get(plain) in free:
            found[plain] = given[plain]
            del free[given[plain]]
        elif plain in given:
            take(plain, [bare(given[plain])])
    for plain in wanted:
        take(plain, NAMES.get(plain, (plain,))[:1])
    for plain in wanted:
        take(plain, NAMES.get(plain, (plain,)))
    return found


def side_in(label: str) -> tuple[str | None, str]:
    """The direction that a label such as `Sep-2025 Entry` or `西单进站` names, and what remains of the label."""
    for side, words in (("inflow", ENTRY), ("outflow", EXIT)):
        choice = "|".join(sorted((word for word in words if len(word) > 1), key=len, reverse=True))
        if hit := re.search(rf"(?<![a-z])(?:{choice})(?![a-z])", label, re.IGNORECASE):
            rest = label[: hit.start()] + label[hit.end() :]
            return side, rest.replace("()", "").strip(" _-:/")
    return None, label


def listed(names: Iterable[object], most: int = 12) -> str:
    """The first few of some names, for a message."""
    return some_of([str(name)[:40] for name in names], most)
