import io
import os
import traceback

import deltalake
import polars as pl
import pytest

from oddrow.errors import OddrowError
from oddrow.tables.read import parquet
from oddrow.tables.read.opening import open_source, read_table
from tests.cli.running import run
from tests.tables import servers
from tests.tables.samples import plain_ledger

ROWS = plain_ledger()
TEXT = ROWS.cast(pl.String)


@pytest.fixture(scope="module")
def client():
    with servers.s3() as client:
        client.create_bucket(Bucket="books")
        objects = {"csv/": "", "csv/Jan 1.csv": ROWS[:100].write_csv(), "csv/late/Feb.csv": ROWS[100:].write_csv()}
        objects |= {"csv-other.csv": "a,b\n1,2\n", "hive/_SUCCESS": ""}
        for year, rows in (2023, ROWS[:100]), (2024, ROWS[100:]):
            rows.write_parquet(content := io.BytesIO())
            objects[f"hive/year={year}/part.parquet"] = content.getvalue()
        for key, body in objects.items():
            client.put_object(Bucket="books", Key=key, Body=body)
        yield client


def test_an_object_a_prefix_and_a_pattern_read_as_files_do(client):
    for key, expected in {
        "csv/Jan 1.csv": TEXT[:100],
        "csv": TEXT,
        "csv/": TEXT,
        "csv/*.csv": TEXT[:100],
        "csv/**/*.csv": TEXT,
        "hive/*/part.parquet": ROWS,
        "hive": ROWS.with_columns(year=pl.Series([2023] * 100 + [2024] * 200)),
    }.items():
        assert pl.concat(open_source(f"s3://books/{key}").frames()).equals(expected), key


def test_what_is_missing_is_named(client):
    for url in "s3://books/none.csv", "s3://books/csv/*.tsv", "s3://no-bucket/a.csv":
        with pytest.raises(OddrowError, match=r"cannot read s3://.*does not exist"):
            read_table(url)


def test_keys_may_come_from_a_profile(client, tmp_path, monkeypatch):
    (keys := tmp_path / "keys").write_text("[default]\naws_access_key_id = a\naws_secret_access_key = b\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys))
    monkeypatch.setenv("AWS_METADATA_ENDPOINT", os.environ["AWS_ENDPOINT_URL"])  # so that even a failure stays here
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert read_table("s3://books/csv").n_rows == 300


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_delta_table_of_many_files_gives_its_current_rows_in_one_order(client, tmp_path, monkeypatch, is_remote):
    for rows in ROWS.iter_slices(100):
        deltalake.write_deltalake(tmp_path, rows.to_arrow(), mode="append", partition_by="shop")
    (table := deltalake.DeltaTable(tmp_path)).create_checkpoint()
    table.delete("n < 3")
    for file in filter(os.path.isfile, tmp_path.rglob("*")) if is_remote else ():
        client.upload_file(file, "books", f"delta/{file.relative_to(tmp_path).as_posix()}")
    location = "s3://books/delta" if is_remote else str(tmp_path)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 4000)
    whole = read_table(location).frame
    assert whole.sort("n").equals(ROWS[3:]) and pl.concat(open_source(location).frames()).equals(whole)
    for around in "/*/*.parquet", "/shop=shop%201":
        with pytest.raises(OddrowError, match="is a Delta table"):
            read_table(location + around)


def test_a_signed_url_is_read_and_its_signature_never_shown(client, capsys, tmp_path):
    found, missing = (
        client.generate_presigned_url("get_object", {"Bucket": "books", "Key": key}) for key in ("csv/Jan 1.csv", "no")
    )
    outcome = run(capsys, "scan", found, "--json", "--report", report := tmp_path / "r.html")
    assert outcome.json["rows"] == 100
    texts = [outcome.out, outcome.err, report.read_text()]
    for url in missing, "s3://made-up:Signature@books/csv":
        with pytest.raises(OddrowError) as caught:
            read_table(url)
        texts += traceback.format_exception(caught.value)[-1:]
    assert not [text for text in texts if "Signature" in text]
