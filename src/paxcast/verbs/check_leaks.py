"""`paxcast.check_leaks`."""

from __future__ import annotations

from typing import Unpack

from paxcast.core.flags import Source
from paxcast.data.dataset import open_dataset
from paxcast.data.options import Options
from paxcast.forecasting.leaks import check_cutoffs
from paxcast.verbs.choice import Choice, unfitted
from paxcast.verbs.keywords import documented


@documented({})
def check_leaks(model: Choice, data: Source, **options: Unpack[Options]) -> None:
    """Raise `LeakError` if `model`, asked for many cutoffs at once, reads what came after any one of them.

    The error names what was read: counts, gate flows, OD margins, finished trips or context. It tests the last two
    days of `data`, so give data of each kind that the model is for.
    """
    past = open_dataset(data, options).past
    check_cutoffs(unfitted(model).bare_model(past), past)
