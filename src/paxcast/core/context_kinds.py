"""The kinds of context table. An entry here makes the keyword, the flag and the config entry, and has the table read,
matched to the stations, saved with a model, and handed to models as `past.context.tables[kind]`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, TypedDict

from paxcast.core.flags import BY_SLOT, COUNTS, Flag, Kind, Source, flags_of


@dataclass(frozen=True)
class ContextKind(Flag):
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()

    @property
    def dated_by(self) -> str | None:
        return next((name for name in self.needs if name in ("start", "date", "time")), None)


def table(
    needs: str, takes: str = "", numbers: str = "", about: str = "", jobs: tuple[Kind, ...] = COUNTS
) -> ContextKind:
    """Each of the first three lists columns."""
    columns = [tuple(names.split()) for names in (needs, takes, numbers)]
    described = ", ".join(columns[0]) + f", and any of {', '.join(columns[1])}" * bool(takes)
    return ContextKind("FILE", f"{described}. {about}".strip(), jobs, False, str, *columns)


class ContextKeywords(TypedDict, total=False):
    calendar: Annotated[Source, table("date", "kind name opens closes", about="Your own days.")]
    stations: Annotated[
        Source,
        table(
            "station",
            "name line lat lon opened closed alias land_use expected_daily capacity mode train_size frequency",
            "lat lon expected_daily capacity train_size frequency",
        ),
    ]
    links: Annotated[Source, table("from_station to_station", "line minutes capacity", "minutes capacity")]
    events: Annotated[Source, table("station start", "end name kind attendance", "attendance", jobs=BY_SLOT)]
    closures: Annotated[
        Source,
        table(
            "station start",
            "end divert_to share from_station to_station",
            "share",
            "The last two, in place of station, shut the track between them. A blank end lasts.",
        ),
    ]
    survey: Annotated[
        Source,
        table("origin destination trips", "", "trips", "An old or sampled OD, for --od on counts.", ("stations",)),
    ]
    weather: Annotated[
        Source, table("time", about="Then numbers or words. Rows past the data are forecasts.", jobs=BY_SLOT)
    ]
    places: Annotated[
        Source, table("lat lon", "category", "lat lon", "An OpenStreetMap tag serves as the category.", BY_SLOT)
    ]
    bus_stops: Annotated[Source, table("lat lon", "", "lat lon", jobs=BY_SLOT)]
    drivers: Annotated[Source, table("time", "station line", about="Then planned numbers, such as fare.")]


CONTEXT_KINDS: dict[str, ContextKind] = flags_of(ContextKeywords)  # type: ignore[assignment]
ADJUSTMENTS = table("station start factor", "end", "factor", "Your own factors on the forecast.")
