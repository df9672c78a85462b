import numpy as np
import polars as pl
from service.harness import at, city, counts, history

import paxcast


def test_counts_alone_give_estimated_od_and_sections_when_asked(start):
    options = {"links": city().links, "horizon": 2, "model": "usual-day"}
    assert start(**options).client.get("/forecasts/sections").status_code == 404
    service = start(od=True, **options)
    service.send(morning := counts(at(3), at(9)))
    direct = paxcast.forecast(pl.concat([history(), morning], how="vertical_relaxed"), od=True, **options)
    od, sections = service.table("/forecasts/od"), service.table("/forecasts/sections")
    assert od["estimated"].all() and np.allclose(od["mean"], direct.table["mean"], atol=0.01)
    assert sections["estimated"].all() and np.allclose(sections["upper"], direct.details["loads"]["upper"], atol=0.01)
    assert sections["chance"].is_between(0, 100).all()
    assert service.client.get("/issued/od", params={"cutoff": "2025-03-11"}).status_code == 404
