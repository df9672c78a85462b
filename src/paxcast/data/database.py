"""Counts from a database, and forecasts into one. No message or file ever holds the password."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from paxcast.core.errors import DataError, OptionError, import_extra

_ADDRESS = re.compile(r"(?!https?:|file:)[a-z][\w+]+://", re.IGNORECASE)
_RUN = ("cutoff", "base_year")
"""The columns that say which run a row is of."""


def is_database(source: object) -> bool:
    return isinstance(source, str) and bool(_ADDRESS.match(source))


def described(address: str) -> str:
    """Without the password, or the parameters, which may hold one."""
    url = _url(address)
    return f"the {url.get_backend_name()} database {Path(url.database or '').name}".strip()


def read_database(address: str, query: str | None, table: str | None) -> pl.DataFrame:
    """Nothing is committed, whatever the query."""
    if not (query or table):
        raise OptionError("DATA is a database, so it needs --query 'SELECT ...', or --table NAME if --out is none.")
    url, sql = _url(address), import_extra("sqlalchemy", "database", "A database")
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise DataError(
            f"There is no file {url.database}. Write a full path with four slashes, as in sqlite:////data/city.db."
        )
    with _transaction(address, "read") as connection:
        schema, _, name = (table or "").rpartition(".")
        # Colons, as in a time of day, are no parameters.
        statement = (
            sql.text(query.replace(":", "\\:"))
            if query
            else sql.select(sql.text("*")).select_from(sql.table(name, schema=schema or None))
        )
        try:
            rows = pl.read_database(statement, connection, infer_schema_length=None)
        except AttributeError:
            raise OptionError("--query gives no rows to read, and has been undone. Give a SELECT.") from None
        connection.rollback()
    return rows.with_columns(pl.col(pl.Decimal).cast(pl.Float64))


def write_database(address: str, table: str | None, parts: Mapping[str, pl.DataFrame]) -> list[str]:
    """Each part into the table with its suffix: all of them or none, in place of earlier rows of the same runs."""
    if not table:
        raise OptionError("--out is a database, so it needs --table NAME.")
    sql, (schema, _, stem) = import_extra("sqlalchemy", "database", "A database"), table.rpartition(".")
    run = next(name for name in _RUN if name in parts[""].columns)
    runs = parts[""][run].unique().sort()
    kinds = {"is_integer": sql.BigInteger, "is_float": sql.Double, "is_temporal": sql.DateTime}
    with _transaction(address, "write") as connection:
        for suffix, rows in parts.items():
            rows = rows if run in rows.columns else rows.with_columns(pl.lit(runs[0]).alias(run))
            rows = rows.with_columns(pl.col(pl.Date).cast(pl.Datetime("us")))
            columns = [
                sql.Column(
                    name,
                    sql.Boolean
                    if kind == pl.Boolean
                    else next((own for test, own in kinds.items() if getattr(kind, test)()), sql.Text),
                )
                for name, kind in rows.schema.items()
            ]
            target = sql.Table(stem + suffix, sql.MetaData(), *columns, schema=schema or None)
            target.create(connection, checkfirst=True)
            present = {column["name"] for column in sql.inspect(connection).get_columns(target.name, target.schema)}
            if run not in present:
                raise OptionError(
                    f"The table {target.name} has no column {run}, so it is not paxcast's. Give another --table."
                )
            quoted = connection.dialect.identifier_preparer.format_table(target)
            for column in (column for column in columns if column.name not in present):
                connection.exec_driver_sql(
                    f"ALTER TABLE {quoted} ADD {sql.schema.CreateColumn(column).compile(connection)}"
                )
            connection.execute(
                target.delete().where(target.c[run] == sql.bindparam("run")), [{"run": one} for one in runs]
            )
            for part in rows.iter_slices(50_000):
                connection.execute(target.insert(), part.to_dicts())
    return [f"{table}{suffix} in {described(address)}" for suffix in parts]


def _url(address: str) -> Any:
    sql = import_extra("sqlalchemy", "database", "A database")
    try:
        url = sql.make_url(re.sub("^postgres(ql)?://", "postgresql+psycopg://", address))
    except (sql.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or "") + (url.database or ""):
        raise OptionError(
            "That is not a database's address. Write it like postgresql://user:password@host/name or "
            "sqlite:///city.db, "
            "with %40 for an @ in the password."
        )
    return url


@contextmanager
def _transaction(address: str, action: str) -> Iterator[Any]:
    sql, url = import_extra("sqlalchemy", "database", "A database"), _url(address)
    try:
        with sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True).connect() as connection:
            if url.get_backend_name() == "sqlite":
                # Its driver would otherwise commit each CREATE at once.
                connection.exec_driver_sql("BEGIN")
            yield connection
            connection.commit()
    except (sql.exc.SQLAlchemyError, ImportError, pl.exceptions.PolarsError) as error:
        cause = str(getattr(error, "orig", None) or error).strip().splitlines()[0]
        for secret in filter(None, (url.password, url.query.get("password"))):
            cause = cause.replace(str(secret), "***")
        remedy = (
            "Install its driver." if isinstance(error, ImportError) else "Check the address, and --query or --table."
        )
        raise DataError(f"Cannot {action} {described(address)}: {cause.rstrip('.')}. {remedy}") from None
