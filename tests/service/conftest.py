import pytest
from service.harness import LIVE, InProcess, history, taps

import paxcast


@pytest.fixture
def start(tmp_path):
    """Starts the service in this process. Starting it again is a restart on the same store."""
    started = []

    def service(data=None, **options):
        if started:
            started.pop().close()
        started.append(InProcess(tmp_path / "store", data, **options))
        return started[0]

    yield service
    for each in started:
        each.close()


@pytest.fixture(scope="session")
def history_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "flows.parquet"
    history().write_parquet(path)
    return path


@pytest.fixture(scope="session")
def ingested(tmp_path_factory):
    """The history's taps, so that there is OD."""
    folder = tmp_path_factory.mktemp("history") / "ingested"
    paxcast.ingest(taps(None, LIVE), folder)
    return folder
