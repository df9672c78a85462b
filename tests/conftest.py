import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("PAXCAST_KEY", "test")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("PAXCAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set PAXCAST_DATA to their folder")
    return folder
