"""The routes of the pages: the wall, what opens over it, and the API's reference."""

import hashlib
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from paxcast.report.page import document, render
from paxcast.service.alerts import Acknowledgements
from paxcast.service.answers import Answers
from paxcast.service.details import Part, detail_body
from paxcast.service.live import Live
from paxcast.service.openapi import openapi_of
from paxcast.service.reference import api_page
from paxcast.service.wall import wall_body


def add_pages(
    app: FastAPI, live: Live, answers: Answers, acknowledged: Acknowledgements, simulated: bool, needs_token: bool
) -> None:
    @app.get("/", include_in_schema=False)
    def wall() -> Response:
        page = document("Crowding ahead", render("room.html"), "wall")
        return HTMLResponse(page, headers={"X-Frame-Options": "SAMEORIGIN"})

    @app.get("/page", include_in_schema=False)
    async def body(part: Part | Literal["wall"] = "wall", seen: str = "") -> Response:
        """204 if nothing that it shows has changed since the version that was `seen`."""
        alerts, health = acknowledged.marked(live.alerts), live.health()
        marks = [(alert["id"], alert["acknowledged"]) for alert in alerts]
        state = part, live.feed.started, live.refreshes, health["feed"], health["problems"], marks
        version = hashlib.sha256(repr(state).encode()).hexdigest()[:16]
        if seen == version:
            return Response(status_code=204)

        def make() -> str:
            return wall_body(live, alerts, simulated) if part == "wall" else detail_body(live, alerts, part)

        return HTMLResponse(await answers.get(live.snapshot, version, make), headers={"X-Version": version})

    @app.get("/openapi.json", include_in_schema=False)
    def openapi() -> Response:
        return JSONResponse(openapi_of(app.openapi(), live, needs_token))

    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> Response:
        return HTMLResponse(api_page(app.openapi(), live, str(request.base_url), needs_token).html())
