"""`paxcast read`. In Python it is `paxcast.load`, and the Dataset's `describe` and `save_config`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paxcast.core.atomic import replacing
from paxcast.core.flags import Source
from paxcast.data.dataset import Dataset, open_dataset, paths_in
from paxcast.report.files import check_outputs, refuse_input, write_table
from paxcast.report.reading import reading_page
from paxcast.report.workbook import write_rows


def read(
    data: Source, out: str | None, save_config: str | None, options: Mapping[str, Any], report: str | None = None
) -> Dataset:
    """Unlike `load`, it does not ask whether the counts can be forecast, so it also shows a day or a year of months."""
    check_outputs(out, report, paths_in(data))
    dataset = open_dataset(data, options)
    check_outputs(out, report, dataset.files)
    if save_config:
        refuse_input(Path(save_config).expanduser(), dataset.files, "--save-config")
        dataset.save_config(save_config)
    if out:
        path = Path(out).expanduser()
        with replacing(path) as scratch:
            (write_rows if path.suffix.lower() == ".xlsx" else write_table)(dataset.table, scratch)
    if report:
        reading_page(dataset).write(report)
    return dataset
