"""Files and frames as sheets: tables with their header found, whose cells are not yet interpreted."""

from __future__ import annotations

import csv
import glob
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.frames import from_pandas
from paxcast.read.header import UNNAMED, find_header
from paxcast.read.names import listed
from paxcast.read.options import ReadOptions, Source

ROW = "#row"
"""The row's number in its file, as an editor or spreadsheet shows it."""
EXTRA = "#extra"
"""A cell beyond the last column of the header."""

INGESTED = ".paxcast"
"""The folder that marks an ingested folder, and holds its state."""

HEAD_ROWS = 2000
BATCH_ROWS = 250_000
BLOCK_BYTES = 12 << 20
MOST_CELLS = 400_000_000
_SAMPLE_BYTES = 1 << 16
_LARGE_ROWS = 1_000_000
_TEXT, _PARQUET, _WORKBOOK = (".csv", ".tsv", ".txt", ".gz"), (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")

_PROSE = r"^[#*†(`]|^\D+[:：]|^\D+( \S+){4}|(?i)^(\d+ rows|generated|exported|printed|page \d|end of)"

Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Sheet:
    """One table. `label` names it in messages; `title` is its sheet or file name, which may say what it counts."""

    label: str
    title: str
    head: pl.DataFrame
    batches: Callable[[], Iterator[pl.DataFrame]]
    whole: Callable[[], pl.DataFrame] | None = None
    above: Sequence[Sequence[str]] = field(default_factory=list)
    separator: str | None = None
    in_workbook: bool = False

    @property
    def columns(self) -> list[str]:
        return [name for name in self.head.columns if name not in (ROW, EXTRA)]

    def load(self) -> pl.DataFrame:
        """Every row. Typed text is trimmed, and loses its empty rows, footnotes and repeated headers."""
        if self.whole:
            return self.whole()
        parts, rows = [self._tidied(self.head.clear())], 0
        for batch in self.batches():
            if rows <= _LARGE_ROWS < rows + len(batch):
                parts = list(map(_compact, parts))
            rows += len(batch)
            if rows * len(self.columns) > MOST_CELLS:
                raise DataError(
                    f"{self.label} has over {MOST_CELLS:,} cells, the most that is read from text. "
                    "Give fewer days, or save it as Parquet."
                )
            parts.append(_compact(self._tidied(batch)) if rows > _LARGE_ROWS else self._tidied(batch))
        return pl.concat(parts)

    def _tidied(self, table: pl.DataFrame) -> pl.DataFrame:
        table = table.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        if EXTRA in table.columns:
            if len(long := table.drop_nulls(EXTRA)):
                raise DataError(
                    f"{self.label}, row {long[ROW][0]}, has more cells than the header. "
                    f"Put quotes around any value that holds a {self.separator!r}."
                )
            table = table.drop(EXTRA)
        cells = [table[name] for name in self.columns]
        filled = pl.sum_horizontal(cell.is_not_null() for cell in cells)
        header_again = pl.all_horizontal(
            cells[-1].eq_missing(cells[-1].name),
            *(cell.eq_missing(cell.name) for cell in cells if not cell.name.startswith(UNNAMED)),
        )
        footnote = (filled == 1) & cells[0].str.contains(_PROSE).fill_null(False) & (len(cells) > 1)
        return table.filter(filled > 0, ~header_again, ~footnote)


def _compact(table: pl.DataFrame) -> pl.DataFrame:
    """Names, times and counts all repeat, so a large table keeps each text once."""
    return table.with_columns(pl.col(pl.String).cast(pl.Categorical))


def open_sheets(source: Source, reading: ReadOptions, *, may_be_empty: bool = False) -> list[Sheet]:
    """Every table in a source that has rows. Only the top of each file is read, except for workbooks."""
    sheets = list(_sheets(source, reading))
    filled = [sheet for sheet in sheets if len(sheet.head) or (may_be_empty and sheet.columns)]
    if not filled:
        name = sheets[0].label if sheets else "The input"
        raise DataError(f"{name} is empty: it has no rows of data. Export it again, or give another file.")
    return filled


def _sheets(source: Source, reading: ReadOptions) -> Iterator[Sheet]:
    if isinstance(source, list | tuple):
        for number, item in enumerate(source, 1):
            named = isinstance(item, str | os.PathLike)
            yield from _sheets(item, reading) if named else [_unnamed(item, f"table {number}", reading)]
    elif isinstance(source, str | os.PathLike):
        for path in _paths(Path(source).expanduser()):
            with _unreadable(str(path)):
                yield from _file(path, reading)
    else:
        yield _unnamed(source, "The table", reading)


def _paths(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        inside = (file for file in path.rglob("*") if not any(p[0] in ".~" for p in file.relative_to(path).parts))
        paths = [file for file in inside if file.suffix.lower() in (*_TEXT, *_PARQUET, *_WORKBOOK, ".zip")]
        outputs = {state.parent for state in path.rglob(INGESTED)}
        paths = [file for file in paths if file.parent not in outputs]
        if not paths:
            raise DataError(f"The folder {path} has no CSV, Parquet or Excel files. Give the folder that holds them.")
        return sorted(file for file in paths if file.is_file() and file.stem.lower() not in ("readme", "license"))
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if not matches:
        raise DataError(f"There is no file {path}. Check the path.")
    return list(dict.fromkeys(file for found in map(Path, matches) if found.exists() for file in _paths(found)))


@contextmanager
def _unreadable(label: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise DataError(f"{label} has bytes that are not text. Name its encoding, like --encoding gb18030.") from error
    except (OSError, EOFError, csv.Error, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        # A parser's own words may quote a row, card number and all.
        cause = getattr(error, "strerror", None) or "it is cut off, damaged, or has a stray quotation mark"
        raise DataError(f"{label} cannot be read: {cause}. Check the file, or export it again.") from None


def _file(path: Path, reading: ReadOptions) -> Iterator[Sheet]:
    label, suffix, title = str(path), path.suffix.lower(), path.name.partition(".")[0]
    path = path.resolve()
    if suffix in _PARQUET:
        head = pl.read_parquet(path, n_rows=HEAD_ROWS, glob=False)
        yield Sheet(label, title, head, partial(_parquet_batches, path), partial(_parquet, path))
    elif suffix in _WORKBOOK:
        yield from _workbook(path, label, reading)
    elif suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith(_TEXT[:3]) and not Path(member.filename).name.startswith(".")
            ]
        if not members or any(member.flag_bits & 1 for member in members):
            raise DataError(f"{label} holds no CSV file that opens without a password. Unpack it first.")
        for name in sorted(member.filename for member in members):
            yield _text(partial(_member, path, name), f"{label}/{name}", Path(name).stem, reading)
    else:
        yield _text(partial(gzip.open if suffix == ".gz" else open, path, "rb"), label, title, reading)  # type: ignore[arg-type]


def _member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(name)


def _parquet(path: Path) -> pl.DataFrame:
    with _unreadable(str(path)):
        table = pl.scan_parquet(path, glob=False)
        if table.select(pl.len()).collect().item() > _LARGE_ROWS:
            table = table.with_columns(pl.col(pl.String).cast(pl.Categorical))
        return table.collect(engine="streaming")


def _parquet_batches(path: Path) -> Iterator[pl.DataFrame]:
    with _unreadable(str(path)):
        table = pl.scan_parquet(path, glob=False)
        for start in range(0, table.select(pl.len()).collect().item(), 4 * BATCH_ROWS):
            yield from _slices(table.slice(start, 4 * BATCH_ROWS).collect(), start + 1)


def _slices(table: pl.DataFrame, first_row: int = 1) -> Iterator[pl.DataFrame]:
    return table.with_row_index(ROW, first_row).iter_slices(BATCH_ROWS)


def _unnamed(source: Any, label: str, reading: ReadOptions) -> Sheet:
    if isinstance(source, bytes):
        return _text(partial(io.BytesIO, source), label, "", reading)
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    elif type(source).__module__.startswith("pandas") and hasattr(source, "index"):
        source = from_pandas(source)
    if not isinstance(source, pl.DataFrame):
        raise DataError(f"A {type(source).__name__} is not a table. Give a path, or a Polars or pandas frame.")
    return Sheet(label, "", source.head(HEAD_ROWS), partial(_slices, source), source.clone)


def _workbook(path: Path, label: str, reading: ReadOptions) -> Iterator[Sheet]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        if reading.sheet and reading.sheet not in book.sheet_names:
            raise DataError(f"{label} has no sheet {reading.sheet}. Give --sheet one of: {listed(book.sheet_names)}.")
        titles = [reading.sheet] if reading.sheet else book.sheet_names
        pages = [book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string") for title in titles]
        shown = {page.name: page.to_polars() for page in pages if reading.sheet or page.visible == "visible"}
    except fastexcel.FastExcelError as error:
        raise DataError(f"Cannot read {label} as a workbook. Open it and save it again as .xlsx or CSV.") from error
    for title, cells in shown.items():
        rows = [[cell or "" for cell in row] for row in cells.head(60).iter_rows()]
        at, names = find_header(rows)
        body = cells.slice(at + 1).rename(dict(zip(cells.columns, names, strict=True))) if names else pl.DataFrame()
        name = f"{label}, sheet {title}" if len(shown) > 1 else label
        yield Sheet(name, title, body.head(HEAD_ROWS).with_row_index(ROW, at + 2), partial(_slices, body, at + 2),
                    above=rows[:at], in_workbook=True)  # fmt: skip


def _text(opener: Opener, label: str, title: str, reading: ReadOptions) -> Sheet:
    import chardet
    import clevercsv

    with _unreadable(label):
        with opener() as stream:
            sample = _whole_lines(stream, BLOCK_BYTES // 4)
        encoding = reading.encoding or chardet.detect(_telling(sample), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise DataError(f"{label} is not text. Give a CSV, Parquet or Excel file, with that extension.")
        encoding = "utf-8" if encoding == "ascii" else encoding
        with io.TextIOWrapper(opener(), encoding) as text:
            lines = list(islice(iter(partial(text.readline, 1 << 20), ""), HEAD_ROWS))
            decode = encoding.lower() not in ("utf-8", "utf-8-sig") or text.newlines == "\r"
        dialect = (
            clevercsv.Sniffer().sniff("".join(lines[:60]).replace("\0", ""), delimiters=list(",;\t|"))
            if lines
            else None
        )
        separator = (dialect and dialect.delimiter) or ","
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = [], []
        for row in islice(reader, 60):
            rows.append([cell.lstrip("\ufeff") for cell in row])
            ends.append(reader.line_num)
        at, names = find_header(rows)
        if not names:
            return Sheet(label, title, pl.DataFrame(), partial(iter, ()))
        form = _Text(opener, label, encoding if decode else None, separator, ends[at], names)
        head = next(form.batches(_SAMPLE_BYTES), form.parse(b"", 0))
    return Sheet(label, title, head, form.batches, above=rows[:at], separator=separator)


def _telling(sample: bytes) -> bytes:
    """Plain ASCII lines say nothing of the encoding, and a file may have thousands before its first accent."""
    if sample.isascii() or b"\0" in sample[:200]:
        return sample[:1000]
    return b"".join(islice((line for line in io.BytesIO(sample) if not line.isascii()), 500))


@dataclass(frozen=True)
class _Text:
    """Delimited text, read a block at a time so that no file, packed or not, has to fit in memory."""

    opener: Opener
    label: str
    encoding: str | None
    separator: str
    header_lines: int
    names: list[str]

    def batches(self, size: int = BLOCK_BYTES) -> Iterator[pl.DataFrame]:
        row = self.header_lines + 1
        with _unreadable(self.label):
            for block in self._blocks(size):
                table = self.parse(block, row)
                row += len(table)
                yield table

    def parse(self, block: bytes, first_row: int) -> pl.DataFrame:
        cells = pl.scan_csv(
            block,
            has_header=False,
            separator=self.separator,
            schema=dict.fromkeys([*self.names, EXTRA], pl.String),
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
        try:
            return cells.collect().with_row_index(ROW, first_row)
        except pl.exceptions.ComputeError:
            block.decode()  # names the cause, where it is the encoding
            raise

    def _blocks(self, size: int) -> Iterator[bytes]:
        with io.TextIOWrapper(self.opener(), self.encoding) if self.encoding else self.opener() as opened:
            stream: IO[Any] = opened
            quote = '"' if self.encoding else b'"'
            for _ in range(self.header_lines):
                stream.readline()
            while block := _whole_lines(stream, size):
                quotes = block.count(quote) if quote in block else 0
                rest: list[Any] = []
                while quotes % 2 and len(rest) < 1000:  # a quoted cell runs on past the end of the line
                    rest.append(stream.readline(size))
                    quotes += rest[-1].count(quote)
                block += block[:0].join(rest)
                yield block.encode() if self.encoding else block


def _whole_lines(stream: IO[Any], size: int) -> Any:
    if not isinstance(stream, io.BufferedReader):
        return stream.read(size) + stream.readline(size)
    # In a plain file, looking ahead for the line's end saves copying the block.
    start = stream.tell()
    stream.seek(size, os.SEEK_CUR)
    size += len(stream.readline(size))
    stream.seek(start)
    return stream.read(size)
