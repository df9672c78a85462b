"""Who may talk to the service."""

from __future__ import annotations

import base64
import hmac
import ipaddress
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass
class Guard:
    """With no token, only programs on this machine and the service's own page get in."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), scope["method"]) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, headers: Headers, method: str) -> JSONResponse | None:
        host, (scheme, _, secret) = headers.get("host", ""), headers.get("authorization", "").partition(" ")
        if self.token:
            if not hmac.compare_digest(_presented(scheme.lower(), secret.strip()), self.token.encode()):
                remedy = "Send 'Authorization: Bearer TOKEN'. In a browser, give the token as the password."
                # A browser would hold the wall's own request behind a password prompt, and it would seem unanswered.
                challenge = "Bearer" if "x-requested-with" in headers else "Basic"
                headers_out = {"WWW-Authenticate": f'{challenge} realm="paxcast"'}
                return _refused(401, f"This service needs its token. {remedy}", headers_out)
            # A browser adds a password to any site's requests by itself, but never a bearer token.
            if scheme.lower() == "bearer":
                return None
        elif not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
            return _refused(403, "Unknown Host name. Use localhost or 127.0.0.1, or start the service with --token.")
        followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        site = headers.get("sec-fetch-site", "none")
        other_site = site not in ("none", "same-origin") and not followed_link
        # A proxy may rewrite Host, so the browser's own word that the origin is the same holds over it.
        other_origin = site != "same-origin" and "origin" in headers and headers["origin"].partition("://")[2] != host
        if other_site or other_origin:
            return _refused(403, "Requests from other web origins are refused. Use a bearer token (--token).")
        return None


def _presented(scheme: str, secret: str) -> bytes:
    if scheme == "basic":
        with suppress(ValueError):
            return base64.b64decode(secret).partition(b":")[2]
    return secret.encode("latin-1") if scheme == "bearer" else b""


def _refused(status: int, why: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": why}, status, headers)
