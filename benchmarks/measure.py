"""The time and memory of one `paxcast` command, as a whole process."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil


def run(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak resident memory in GiB."""
    command = [Path(sys.executable).with_name("paxcast"), *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    child = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"PAXCAST_KEY": "benchmark"})
    while child.poll() is None:
        peak = max(peak, child.memory_info().rss)
        time.sleep(0.04)
    if child.returncode:
        sys.exit(f"{arguments[0]} failed")
    return time.perf_counter() - started, peak / 2**30
