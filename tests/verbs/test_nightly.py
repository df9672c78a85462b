"""The nightly job: SQLite, a PostgreSQL that the tests start, and exit codes."""

import os
import shutil
import socket
import subprocess
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from toy import flows, on, scaled

import paxcast
from paxcast.cli.main import main
from paxcast.storage.members import read_members

sql = pytest.importorskip("sqlalchemy")
PASSWORD, QUICK = "hunter2-secret", {"model": "usual-day"}


@pytest.fixture(scope="module")
def postgres():
    programs = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    # It refuses to run as root.
    user = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *words):
            subprocess.run(
                [Path(programs).with_name(program), "-D", "db", *words],
                cwd=folder,
                check=True,
                capture_output=True,
                **user,
            )

        Path(folder).chmod(0o777)
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "-U", "pax", "-A", "password", "--pwfile", "password", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        yield f"postgresql+psycopg://pax:{PASSWORD}@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    address = f"sqlite:///{tmp_path}/city.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    engine = sql.create_engine(address, poolclass=sql.NullPool)

    def ask(statement):
        with engine.begin() as connection:
            answer = connection.exec_driver_sql(statement)
            return answer.fetchall() if answer.returns_rows else None

    for table in ("counts", "ahead", "ahead_totals"):
        ask(f"DROP TABLE IF EXISTS {table}")
    flows(9).to_pandas().to_sql("counts", engine, index=False)
    return address.replace("+psycopg", ""), ask


def test_a_table_or_a_query_reads_as_a_file_does(database):
    address, ask = database
    expected = paxcast.forecast(flows(9), **QUICK).table
    assert_frame_equal(paxcast.forecast(address, table="counts", **QUICK).table, expected)
    query = "SELECT * FROM counts WHERE time > '2000-01-01 00:00:00' AND station LIKE '%'"
    assert_frame_equal(paxcast.forecast(address, query=query, **QUICK).table, expected)
    with pytest.raises(paxcast.PaxcastError):
        paxcast.load(address, query="DELETE FROM counts")
    assert ask("SELECT count(*) FROM counts") == [(len(flows(9)),)]


def test_a_rerun_replaces_its_own_cutoffs_rows_and_no_others(database):
    address, ask = database
    run = {"query": "SELECT * FROM counts", "out": address, "table": "ahead", **QUICK}
    first = paxcast.forecast(address, as_of="2024-04-09", **run)
    paxcast.forecast(address, 3, **run)
    second = paxcast.forecast(address, 2, level="50,90", **run)
    stored = ask("SELECT count(*), sum(mean), count(lower_50) FROM ahead GROUP BY cutoff ORDER BY cutoff")
    assert stored == [
        (len(one.table), pytest.approx(one.table["mean"].sum()), more) for one, more in ((first, 0), (second, 12))
    ]
    assert ask("SELECT count(*) FROM ahead_totals") == [(len(first.details["totals"]) + len(second.details["totals"]),)]


def test_a_write_is_all_or_nothing(database):
    address, ask = database
    ask("CREATE TABLE ahead_totals (mine INTEGER)")
    with pytest.raises(paxcast.OptionError, match="not paxcast's"):
        paxcast.forecast(flows(9), out=address, table="ahead", **QUICK)
    with pytest.raises(sql.exc.DBAPIError):
        ask("SELECT * FROM ahead")


def test_the_password_is_never_printed_or_saved(postgres, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flows(9).to_pandas().to_sql(
        "counts", sql.create_engine(postgres, poolclass=sql.NullPool), index=False, if_exists="replace"
    )
    read = [postgres, "--query", "SELECT * FROM counts"]
    runs = [
        (0, "forecast", *read, "--model", "usual-day", "--out", postgres, "--table", "plans", "--report", "f.html"),
        (0, "forecast", *read, "--model", "usual-day", "--out", postgres, "--table", "plans", "--json"),
        (0, "fit", *read, "--model", "usual-day", "--out", "m.paxcast"),
        (0, "read", *read, "--save-config", "city.toml"),
        (0, "explore", *read, "--no-widths"),
        (1, "forecast", postgres, "--table", "absent"),
        (1, "forecast", postgres.replace("pax:", "other:"), "--table", "counts"),
        (1, "forecast", postgres.replace("postgresql+psycopg", "nosuch"), "--table", "counts"),
        (1, "forecast", *read, "--events", postgres),
        (1, "forecast", *read, "--report", postgres),
        (1, "ingest", postgres, "--out", "folder"),
    ]
    for status, *words in runs:
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert (result.exit_code, PASSWORD in result.output) == (status, False), result.output
    saved = [path.name.encode() + path.read_bytes() for path in tmp_path.iterdir() if path.is_file()]
    assert not any(
        PASSWORD.encode() in content for content in [*saved, *read_members(tmp_path / "m.paxcast", "it").values()]
    )


def test_stale_counts_fail_and_write_nothing(tmp_path):
    today = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    assert len(paxcast.forecast(flows(8, start=today - timedelta(8)), max_age="36h", **QUICK).table)
    with pytest.raises(paxcast.DataError, match="--max-age 36h"):
        paxcast.forecast(flows(8, start=today - timedelta(10)), max_age="36h", out=tmp_path / "f.csv", **QUICK)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "spoiled",
    [
        flows(16).filter(~on(15) | (pl.col("station") != "B")),
        scaled(flows(16), on(15), 2),
        scaled(flows(16, hours=(6, 20)), pl.col("time") == pl.max("time"), 0.3),
    ],
    ids=["a silent station", "yesterday twice", "half a last slot"],
)
def test_strict_fails_on_doubtful_counts_alone(spoiled, tmp_path):
    assert len(paxcast.forecast(flows(16), strict=True, **QUICK).table)
    with pytest.raises(paxcast.DataError, match="--strict"):
        paxcast.forecast(spoiled, strict=True, out=tmp_path / "f.csv", **QUICK)
    assert not list(tmp_path.iterdir())
