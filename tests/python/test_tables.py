"""Columns, and the libraries that take them."""

import gc

import hwpmu
import made_up
import pytest
import workloads
from workloads import ADDR, DATA_SRC, numbered, pack, sample, write_recording

LBR = "recordings/lbr-any-skylakex-4.13-with-elf.data"
LBR_SAMPLES, LBR_BRANCHES, LBR_MISPREDICTED, LBR_TIMED = 3740, 119424, 5, 119420


def as_in_a_column(s, name):
    if name == "branches":
        keys = ("source", "target", "mispredicted", "cycles")
        return [{key: getattr(branch, key) for key in keys} for branch in s.branches]
    for part in ("ibs_fetch", "ibs", "memory"):
        if name.startswith(part + "_"):
            return getattr(getattr(s, part), name[len(part) + 1 :], None)
    return list(s.callchain) if name == "callchain" else getattr(s, name)


def test_columns_agree_with_samples(manifest, tmp_path):
    small = [path for path, row in manifest.items() if int(row["samples"]) < 600]
    for path in [*small, workloads.ibs_ops(tmp_path / "ibs")]:
        table, samples = hwpmu.replay(path).table(), list(hwpmu.replay(path))
        assert len(table) == len(samples) > 0
        for name in set(table.columns) - {"event"}:
            absent = [] if name in ("callchain", "branches") else None
            found = [absent if value is None else value for value in table[name]]
            assert found == [as_in_a_column(s, name) for s in samples], (path, name)


def test_a_column_is_a_sequence_and_a_buffer(tmp_path):
    table = hwpmu.replay(numbered(tmp_path / "a", 1000)).table("ip", "tid", "cpu")
    assert (len(table), table.columns) == (1000, ["ip", "tid", "cpu"])
    assert (table["ip"][-1], table["ip"][2:8:3]) == (999, [2, 5])
    assert (table["cpu"].null_count, set(table["cpu"])) == (1000, {None})
    with pytest.raises(BufferError):
        memoryview(table["cpu"])
    with pytest.raises(KeyError, match="ip, tid, cpu"):
        table["time"]
    with pytest.raises(hwpmu.Error, match="no column 'pc'"):
        hwpmu.replay(tmp_path / "a").table("pc")
    view = memoryview(table["ip"])
    del table
    gc.collect()
    assert (view.format, view.readonly, view.tolist()) == ("Q", True, list(range(1000)))


@pytest.mark.full
def test_pandas_does_not_take_a_table_for_a_list_of_names(tmp_path):
    pandas = pytest.importorskip("pandas")
    with pytest.raises(TypeError, match="to_pandas"):
        pandas.DataFrame(hwpmu.replay(numbered(tmp_path / "a", 10)).table())


def test_batches_split_without_loss(tmp_path):
    batches = list(hwpmu.replay(numbered(tmp_path / "a", 1000)).batches("ip", rows=300))
    assert list(map(len, batches)) == [300, 300, 300, 100]
    assert [ip for batch in batches for ip in batch["ip"]] == list(range(1000))


def test_long_columns_keep_their_values_and_their_gaps(tmp_path):
    """They outgrow the heap, and `memory_address` is absent for long stretches."""
    count, load, no_access = 200_000, 2, 1
    present = {3, 70_000, 70_001, 150_007}
    records = [
        sample(n, n + 1, rest=pack("QQ", n, load if n in present else no_access))
        for n in range(count)
    ]
    path = write_recording(tmp_path / "perf.data", records, ADDR | DATA_SRC)
    table = hwpmu.replay(path).table("ip", "tid", "cpu", "event", "memory_address")
    assert list(table["ip"]) == list(range(count)) and list(table["tid"]) == [7] * count
    assert list(table["cpu"]) == [None] * count and len(set(table["event"])) == 1
    assert list(table["memory_address"]) == [n if n in present else None for n in range(count)]


def test_a_table_carries_its_losses(data):
    table = hwpmu.replay(data / "recordings/lbr-any-lost-simpleperf-x86.data").table()
    assert table.metadata == {"lost": 461, "throttles": 0, "simulated": False}
    assert "lost=461" in repr(table)


@pytest.mark.full
def test_numpy_views_a_column_and_never_turns_absence_into_zero(tmp_path):
    numpy = pytest.importorskip("numpy")
    table = hwpmu.replay(workloads.ibs_ops(tmp_path / "a")).table()
    times = numpy.asarray(table["time"])
    assert (times.dtype, times.tolist()) == (numpy.uint64, [1, 2, 3])
    assert numpy.shares_memory(times, table["time"].to_numpy())
    assert not times.flags.writeable
    assert numpy.asarray(table["ibs_is_load"]).tolist() == [True, False, False]
    assert table["ibs_miss_latency"].to_numpy().mean() == 300
    assert numpy.asarray(table["ibs_data_address"]).tolist() == [2**64 - 4096, 0x7000, None]
    assert numpy.asarray(table["mode"]).tolist() == ["user"] * 3
    assert len(hwpmu.replay(tmp_path / "a", max_buffer_bytes=numpy.int64(1 << 24)).table()) == 3


@pytest.mark.full
def test_pyarrow_validates_every_column_of_every_recording(manifest, tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from hwpmu._sample_table import COLUMNS

    empty = workloads.write_recording(tmp_path / "empty", [workloads.record(68, b"")])
    counts = {path: int(row["samples"]) for path, row in manifest.items()}
    for path, count in (counts | {workloads.ibs_ops(tmp_path / "ibs"): 3, empty: 0}).items():
        table = hwpmu.replay(path).table(COLUMNS)
        arrow = pyarrow.table(table)
        arrow.validate(full=True)
        assert arrow.num_rows == count
        assert arrow.schema.metadata[b"hwpmu.lost"] == str(table.metadata["lost"]).encode()
        for name in COLUMNS:
            assert arrow[name][:20].to_pylist() == table[name][:20], (path, name)


@pytest.mark.full
def test_arrow_shares_memory_and_outlives_the_table(tmp_path):
    pyarrow, numpy = pytest.importorskip("pyarrow"), pytest.importorskip("numpy")
    table = hwpmu.replay(numbered(tmp_path / "a", 100_000)).table()
    array, address = pyarrow.array(table["ip"]), numpy.asarray(table["ip"]).ctypes.data
    del table
    gc.collect()
    assert array.buffers()[1].address == address
    assert array.to_pylist() == list(range(100_000))


@pytest.mark.full
def test_pandas_gives_the_manifests_counts(data, tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = hwpmu.replay(data / LBR).table().to_pandas()
    assert (len(frame), frame["branches"].map(len).sum()) == (LBR_SAMPLES, LBR_BRANCHES)
    assert frame["event"].value_counts().to_dict() == {"cycles:u": LBR_SAMPLES}
    assert frame.attrs["lost"] == 0
    frame = hwpmu.replay(workloads.ibs_ops(tmp_path / "a")).table().to_pandas()
    assert frame["ibs_data_address"].tolist() == [2**64 - 4096, 0x7000, pandas.NA]
    assert frame["ibs_l1_miss"].tolist() == [True, False, pandas.NA]


@pytest.mark.full
def test_polars_gives_the_manifests_counts(data):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(hwpmu.replay(data / LBR).table())
    branches = frame["branches"].explode().drop_nulls().struct.unnest()
    assert (len(frame), len(branches)) == (LBR_SAMPLES, LBR_BRANCHES)
    assert branches["mispredicted"].sum() == LBR_MISPREDICTED
    assert branches["cycles"].count() == LBR_TIMED


@pytest.mark.full
@pytest.mark.parametrize("way", ["table", "batches"])
def test_duckdb_gives_the_manifests_counts(data, way):
    duckdb = pytest.importorskip("duckdb")
    stream = hwpmu.replay(data / LBR)
    samples = stream.table() if way == "table" else stream.batches(rows=500)  # noqa: F841
    query = """select count(*), sum(len(branches)),
        sum(len([b for b in branches if b.mispredicted])) from samples"""
    assert duckdb.sql(query).fetchall() == [(LBR_SAMPLES, LBR_BRANCHES, LBR_MISPREDICTED)]


@pytest.mark.full
def test_batches_go_to_parquet_and_report_damage(data, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    reader = pyarrow.RecordBatchReader.from_stream(hwpmu.replay(data / LBR).batches(rows=1000))
    with parquet.ParquetWriter(tmp_path / "out.parquet", reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    written = parquet.ParquetFile(tmp_path / "out.parquet")
    assert (written.metadata.num_rows, written.num_row_groups) == (LBR_SAMPLES, 4)
    cut = tmp_path / "cut"
    cut.write_bytes(numbered(cut, 100).read_bytes()[:2001])
    with pytest.raises(OSError, match="cut"):
        pyarrow.table(hwpmu.replay(cut).batches())


@pytest.mark.full
def test_results_become_tables_too(data, live):
    pyarrow = pytest.importorskip("pyarrow")
    ranking = hwpmu.profile(stream=hwpmu.replay(data / LBR)).branches()
    with hwpmu.counters("page-faults", name="é<b>") as counters:
        pass
    for result in (ranking, hwpmu.doctor(), hwpmu.pmus(), counters.read()):
        arrow = pyarrow.table(result.table())
        arrow.validate(full=True)
        assert arrow.num_rows == len(result) == len(result.to_pandas())
    assert set(arrow["group"].to_pylist()) == {"é<b>"}
    assert sum(pyarrow.table(ranking.table())["count"].to_pylist()) == ranking.summary.branches


def test_a_readings_table_says_all_that_its_values_do():
    value = made_up.value(10, "stale", age_ns=7, simulated=True, user_only=True)
    table = made_up.reading(1, made_up.row("bytes", value)).table()
    assert {name: table[name][0] for name in vars(value)} == vars(value)
