"""`paxcast.load`."""

from __future__ import annotations

from typing import Unpack

from paxcast.core.flags import Source
from paxcast.data.dataset import Dataset, open_dataset
from paxcast.data.options import Options
from paxcast.verbs.keywords import documented


@documented({})
def load(data: Source, **options: Unpack[Options]) -> Dataset:
    """Read counts and their context once, as a Dataset that every verb takes.

    `data` is a path, a folder, a pattern, a list of those, or a Polars or pandas frame. It may also be a Dataset: the
    options then add to its own, and give a new one.
    """
    dataset = open_dataset(data, options)
    # Any fault is told now, and not by the first verb.
    _ = dataset.notes
    return dataset
