"""The secret that card numbers are hashed under. It is kept apart from the folders it protects."""

from __future__ import annotations

import hashlib
import os
import secrets
from pathlib import Path

import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.errors import OptionError


def card_key() -> int:
    """From `PAXCAST_KEY`, or else from a file in the user's settings, made on first use."""
    secret = os.environ.get("PAXCAST_KEY")
    if not secret:
        path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "paxcast" / "key"
        try:
            if not path.exists():
                with replacing(path) as scratch:
                    scratch.touch(mode=0o600)
                    scratch.write_text(secrets.token_hex(16))
            secret = path.read_text().strip()
        except (OptionError, OSError) as error:
            raise OptionError(
                f"Cannot keep the key for hashing card numbers in {path}. Set PAXCAST_KEY to a secret of your own."
            ) from error
    return int.from_bytes(hashlib.sha256(secret.encode()).digest()[:8])


def key_check(key: int) -> str:
    """Equal where hashes are comparable. Polars does not promise the same hashes in every version."""
    hashes = pl.Series(["card", "a longer card number" * 3]).hash(key).to_list()
    return hashlib.sha256(repr(hashes).encode()).hexdigest()[:12]
