"""`paxcast.fit`."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack

from paxcast.core.errors import OptionError
from paxcast.core.flags import Source
from paxcast.data.load import as_of_now, load_city
from paxcast.data.options import Options, resolve_options
from paxcast.data.sources import read_tables
from paxcast.forecasting.horizon import Length
from paxcast.forecasting.trainer import SettingsSource, Trainer
from paxcast.storage.model_file import SavedModel, SlotModel
from paxcast.verbs.forecast import steps_ahead

_TABLES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods")


def fit(
    data: Source,
    horizon: Length | None = None,
    *,
    model: str = "default",
    tune: Length | None = None,
    settings: SettingsSource | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
    **options: Unpack[Options],
) -> SavedModel:
    """Fit a model on `data`, for forecasts up to `horizon` ahead. Pass the result, or `out`, as a forecast's `model`.

    Each argument is the flag of the same name. The context is kept with the model.
    """
    options, trainer = resolve_options(options), Trainer(tune, settings, cluster)
    if out is not None:
        _check_out(Path(out).expanduser(), data)
    tables = read_tables(data, options)
    if tables.annual:
        from paxcast.forecasting.annual import fit_annual

        trainer.check_annual()
        saved = SavedModel(model, annual=fit_annual(tables.counts, model=model), notes=tables.notes)
    else:
        city = load_city(tables, options)
        del tables
        past = as_of_now(city)
        forecaster = trainer.fit(model, past, steps_ahead(past, horizon, options)[1])
        notes = city.notes + forecaster.model.notes + trainer.notes
        saved = SavedModel(model, SlotModel.of(forecaster, city, past, options), notes=notes)
    if out is not None:
        saved.save(out)
    return saved


def _check_out(path: Path, data: Source) -> None:
    """A slip of the hand must not put a model in the place of data."""
    sources = [
        source for source in (data if isinstance(data, list | tuple) else [data]) if isinstance(source, str | Path)
    ]
    if path.is_dir() or path.suffix.lower() in _TABLES or path.resolve() in [Path(name).resolve() for name in sources]:
        raise OptionError(f"--out {path} is the name of a folder or of data. Give a file such as city.paxcast.")
