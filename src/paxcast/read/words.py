"""Words that say what a heading, a label or a title is about, in the languages of `spellings.py`."""

from __future__ import annotations

import re
from functools import lru_cache

from paxcast.read.names import NAMES, Words, bare, unaccented, words_of

ENTRY = Words.of(
    "in entry entries enter entered entrance inflow inbound tap_in tap_on touch_in touch_on check_in swipe_in gate_in "
    "ons ins board boarding boardings transfer_entrance metro_entry i "
    "进 入 进站 入站 进闸 地铁入站 地铁进站 进站量 进站客流 "
    "entrada entradas ingreso ingresos subida subidas ascensos embarque embarques entree entrees entrants montee "
    "montees ingressi saliti einstieg einstiege einsteiger instappers 승차 乗車 入場 進站 上车"
)
EXIT = Words.of(
    "out exit exits exited outflow outbound egress tap_out tap_off touch_out touch_off check_out swipe_out gate_out "
    "offs outs alight alighting alightings transfer_exit metro_exit o 出 出站 出闸 地铁出站 出站量 出站客流 "
    "salida salidas egreso egresos bajada bajadas descensos saida saidas desembarque desembarques sortie sorties "
    "sortants descente descentes uscite discesi ausstieg ausstiege aussteiger uitstappers 하차 降車 出場 下车"
)
BOTH_WAYS = Words.of("进出 進出 出入 승하차 乗降")
ON_OFF = {"on": "inflow", "off": "outflow"}
"""Directions as the values of a column, though not as words in a name."""
RAIL = Words.of("metro subway rail train 地铁")
BUS = Words.of("bus coach 巴士 公交 公交车 公共汽车")
TOP_UP = Words.of("top_up recharge reload load add add_value purchase sale refund 充值 售票 退款")
FARE = Words.of(
    "fare amount price cost fee deal_money revenue importe monto precio valor prix montant preis umsatz "
    "费用 金额 票价 价格 交易金额 扣钱 收入 운임 요금 運賃"
)
SUBTOTAL = Words.of(
    "total totals subtotal totales totaux totale gesamt insgesamt summe totaal "
    "合计 总计 小计 合計 總計 小計 합계 소계 총계"
)
"""Words that no station is called."""
TOTAL = Words.of(
    SUBTOTAL,
    "grand_total sum all all_day all_stations daily daily_total system_total whole_day total_general todos todas suma "
    "soma tous ensemble alle 总和 全天 全日 全网 全部 계 전체 計 総数",
)
BLANK = frozenset(Words.of("na n/a nan nat null none nil nd s/d k.a. missing 无 缺失 欠測") | {""})
"""What stands for no number or no time. As `bare` drops punctuation, a dash or `..` is among them."""

STATION = Words.of(
    "station stations stop stn estacion parada estacao gare arret stazione fermata bahnhof haltestelle halte stanice "
    "stacja istasyon 站点 车站 站名 車站 站點 역명 역번호 정류장 駅名 停留所 станция"
)
ORIGIN = Words.of(ENTRY - {"i"}, "origin orig from start source origen origem origine depart von 起点 出发 출발")
DESTINATION = Words.of(EXIT - {"o"}, "destination dest to end target destino arrivee nach ziel 终点 到达 도착")
END = Words.of("end ending ends to until stop hasta fin fim ende bis 结束 종료 終了")
LINE = Words.of(NAMES["line"], "service branch corridor operator agency system ruta ramal servicio 노선 호선")
GATE = Words.of(set(NAMES["gate"]) - {"ca", "unit"}, "door sensor reader validator")
TICKET = Words.of(
    "ticket tickets card cards pass passes token tokens qr cash contactless paper mobile fare payment type category "
    "class adult adults child children senior seniors student students youth concession reduced disabled free paid "
    "prepaid tipo tarjeta boleto pago pagos prepago gratuidad adulto estudiante bilhete cartao pagante gratuito titre "
    "billet abonnement tarif tarifa erwachsene kinder 票种 票卡 单程票 储值票 成人 学生 老人 儿童 일반 어린이 청소년 "
    "우대권 定期 普通 大人 小児"
)
CARD = Words.of("card smartcard token user tarjeta cartao carte karte 卡号 卡 カード 카드")
ID = Words.of(
    "id ids code codes no num number nr key index idx seq serial row rank nlc zip codigo cod numero nummer objectid "
    "順位 排名 순위 编号 编码 序号 代码 卡号 編號 番号 コード 번호 코드 연번 순번"
)
NAME = Words.of("name label nombre nome nom libelle 名称 名稱 이름")
PLACE = Words.of(
    "division borough city town district county region municipality state area ciudad municipio comuna alcaldia "
    "cidade ville commune stadt bezirk ort 城市 区域 行政区"
)
COUNT = Words.of(
    set(NAMES["count"]) - {"y", "value", "reading"},
    "passenger journey trip people persons nums nb cnt qty transactions passagers passagiere fahrgast fahrten "
    "reisende personas 旅客 乘客 승객 인원 人員",
)
SHARE = Words.of(
    "percent percentage pct perc share ratio rate proportion change growth yoy porcentaje variacion percentual "
    "pourcentage pourc taux anteil prozent 比例 占比 同比 环比 百分比 비율 증감 割合 比率 前年比"
)
COORDINATE = Words.of("lat lon lng latitude longitude latitud longitud easting northing 纬度 经度 위도 경도 緯度 経度")
CALENDAR = Words.of(
    "year month week weekday weekend dow day days quarter period holiday workday anio ano mes semana dia festivo "
    "feriado annee mois semaine jour ferie jahr monat woche wochentag kw feiertag 星期 节假日 工作日 요일 曜日 祝日"
)
KIND_OF_DAY = Words.of(
    "weekday weekdays saturday sunday weekend average avg mean typical daily promedio media moyenne laborable "
    "日均 平均 평균"
)
MEASURE = Words.of(
    FARE - {"fare", "valor", "amount"},
    "temp temperature tmax tmin rain rainfall precipitation precip prcp snow wind humidity distance km kilometres "
    "capacity speed duration delay population temperatura lluvia chuva pluie temperatur niederschlag regen "
    "气温 温度 降水 降雨 里程 기온 강수량 気温",
)
DERIVED = Words.of(
    "average avg mean median moving rolling ma trend forecast predicted prediction budget target baseline ytd mtd "
    "previous prior last promedio prevision moyenne durchschnitt prognose 日均 平均 预测 去年 평균 前年"
)
"""Figures worked out from counts, or set beside them."""
VERSION = Words.of(
    "actual forecast predicted estimate estimated budget plan planned target provisional preliminary final revised "
    "raw adjusted baseline average mean median min max revenue percent growth abs version scenario measure metric "
    "indicator variable 实际 预测 计划"
)
"""Rows that differ in one of these are other accounts of the same passengers, or not passengers at all."""
HOUR = Words.of("hour hours hr time hora horario heure stunde uhrzeit ora uur hodina 小时 时段 時段 時間 시간")
WEEK = Words.of("week wk semana semaine woche kw 周 週")
MINUTE = Words.of("minute minutes min minuto quarter 分钟")
SLOT = Words.of("slot timeslot interval period bin 时段")

PASSENGER_WORDS = re.compile(r"passenger|ridership|旅客|客运|客流", re.IGNORECASE)
INDICATOR_WORDS = re.compile(r"gdp|population|income|employ|touris|price|生产总值|人口|收入|就业|旅游", re.IGNORECASE)
COUNTER_WORDS = re.compile(r"cumulative|counter|reading|register|acumulad|累计|读数|누적|累計", re.IGNORECASE)

_MONTHS = (
    "january enero janeiro janvier gennaio januar januari ene janv",
    "february febrero fevereiro fevrier febbraio februar februari fev fevr",
    "march marzo marco mars marz maart mrz",
    "april abril avril aprile abr avr",
    "may mayo maio mai maggio mei",
    "june junio junho juin giugno juni",
    "july julio julho juillet luglio juli juil",
    "august agosto aout augustus ago",
    "september septiembre setiembre setembro septembre settembre sept set",
    "october octubre outubro octobre ottobre oktober okt out",
    "november noviembre novembro novembre",
    "december diciembre dezembro decembre dicembre dezember dic dez",
)
MONTHS = {name: number for number, names in enumerate(_MONTHS, 1) for name in (names[:3], *names.split())}
QUARTERS = {f"{letter}{number}": 3 * number - 2 for letter in "qt" for number in range(1, 5)}
"""Each with its first month."""

_UNITS = {
    1e8: r"亿人|億人",
    1e7: r"\bcrores?\b",
    1e6: r"\bmillions?\b|\bmillones\b|\bmilhoes\b|\bmillionen\b|\bmio\b|[(\[](?:m|mn|mln)[)\]]|百万|百萬|백만",
    1e5: r"\blakhs?\b",
    1e4: r"[万萬]人|[(\[][万萬][)\]]|만 ?명",
    1e3: r"\bthousands?\b|(?<![\d,.])'?000s\b|'000\b|[(\[](?:k|000|mil|x ?1[,.]?000)[)\]]|\bin 1[,. ]?000\b|"
    r"\ben miles\b|\bmiles de\b|\bmilhares\b|\bmilliers\b|\btausend\b|\btsd\b|千人|천 ?명",
}


def unit_in(text: str) -> float | None:
    """How many passengers one stands for, under a heading or title such as `Journeys (m)` or `单位：万人`."""
    text = unaccented(text[:300]).lower().replace("_", " ")
    if re.search(r"\b(?:per|por|par|pro) (?:million|thousand|mil)|\d (?:million|thousand)|\d[万亿千]", text):
        return None
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, text)), None)


def without_unit(heading: str) -> str:
    return (re.sub(r"\s*[(\[][^()]*[)\]]\s*$", "", heading) or heading) if unit_in(heading) else heading


def _pattern(words: Words) -> re.Pattern[str]:
    """One of the words, set off by a space, a mark or a change of case."""
    longest = sorted((word for word in words if len(word) > 1), key=len, reverse=True)
    latin, other = ("|".join(word for word in longest if word.isascii() == plain) for plain in (True, False))
    latin = re.sub("(tap|touch)(on|off)", r"\1[ _-]?\2", latin)
    hump = "(?<=[a-z])(?=[A-Z])"
    return re.compile(rf"(?:(?<![A-Za-z])|{hump})(?i:{latin})(?:(?![A-Za-z])|{hump}|(?<=[A-Z])(?=[a-z]$))|{other}")


_PREPOSITION = re.compile(r"(?i)(?<=\S)(?<!tap)(?<!check)(?<!touch)(?<!gate) (?:in|out)(?= (\w+))")
"""As in `Days in period`."""
_SIDES = {"inflow": _pattern(ENTRY), "outflow": _pattern(EXIT)}


@lru_cache(maxsize=1 << 15)
def side_in(label: str) -> tuple[str | None, str]:
    """The one direction that a label such as `Sep-2025 Entry` or `西单进站` names, and what remains of the label."""
    plain = label if label.isascii() else "".join(unaccented(letter)[:1] or letter for letter in label[:300])
    plain = _PREPOSITION.sub(lambda hit: hit[0] if COUNT.within(hit[1]) else " " * len(hit[0]), plain)
    hits = {side: hit for side, pattern in _SIDES.items() if (hit := pattern.search(plain))}
    if len(hits) != 1 or BOTH_WAYS.within(label):
        return None, label
    ((side, hit),) = hits.items()
    return side, (label[: hit.start()] + label[hit.end() :]).replace("()", "").strip(" _-:/")


_GENERAL = Words.of(
    COUNT, TOTAL, "number no of in de do da tap taps gate gated station estimated m k million thousands 総 총 总 数 수"
)


def qualifier(heading: str) -> str:
    """What a heading says beyond being a count: `bike` in `bike_exits`, and nothing in `TOTAL_TAP_IN_VOLUME`."""
    rest = _GENERAL.removed(side_in(without_unit(heading))[1])
    return " ".join(word for word in rest.split() if word not in _GENERAL and word != "n")


_PERIOD_TOTALS = {f"{period}total" for period in ("day", "week", "weekly", "month", "monthly", "year", "annual")}


def is_total(heading: str) -> bool:
    """`Total`, `pax_TOTAL` and `total_in` are the total of everything. `Total QR` is not."""
    return (
        bare(heading) in TOTAL
        or bare(heading) in _PERIOD_TOTALS
        or (not qualifier(heading) and (SUBTOTAL.within(heading) or "all" in words_of(heading)))
    )
