from pathlib import Path

import polars as pl
import pytest

from paxcast.core.atomic import replacing
from paxcast.core.errors import OptionError
from paxcast.report.files import write_table


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_a_full_disk_gives_a_plain_message_and_leaves_the_earlier_file(tmp_path, name):
    (path := tmp_path / name).write_text("earlier")
    with pytest.raises(OptionError, match=r"Cannot write .*No space left.*Free some space"), replacing(path) as scratch:
        scratch.symlink_to("/dev/full")
        write_table(pl.DataFrame({"number": range(100_000)}), scratch)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
