"""The HTTP client of the webhook and of replay."""

from __future__ import annotations

from typing import Any

import httpx

from paxcast.core.errors import OptionError
from paxcast.service.guard import is_loopback


def make_client(url: str, **settings: Any) -> httpx.Client:
    """It goes through the environment's proxy, unless `url` is on this machine."""
    try:
        return httpx.Client(trust_env=not is_loopback(httpx.URL(url).host), **settings)
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        # The error's own words may quote the proxy's password.
        raise OptionError(
            f"The proxy or certificates in the environment cannot be used ({type(error).__name__}). Check ALL_PROXY, "
            "HTTPS_PROXY and SSL_CERT_FILE. A proxy must be http, https or socks5, which needs: pip install socksio."
        ) from None
