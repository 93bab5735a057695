"""Resolution of recipes whose output schema depends on the data."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import nestwright as nw

TEXTS = ['[{"key": "b", "value": 1}]', None, '[{"key": "a", "value": 2}]']
TABLE = pa.Table.from_batches([pa.record_batch({"t": pa.array([text], pa.string())}) for text in TEXTS])
TWO_STEPS = nw.Recipe().parse_json("t").pivot("t")
EXPECTED = [{"t": {"a": None, "b": 1}}, {"t": None}, {"t": {"a": 2, "b": None}}]


@pytest.mark.parametrize(
    "data", [TABLE, TABLE.combine_chunks().to_batches()[0], pl.DataFrame(TABLE), pd.DataFrame({"t": TEXTS})]
)
def test_apply_resolves_against_a_table(data):
    assert pa.table(TWO_STEPS.apply(data)).to_pylist() == EXPECTED


def test_apply_resolves_again_for_each_table():
    assert TWO_STEPS.apply(TABLE[:1]).to_pylist() == [{"t": {"b": 1}}]
    assert TWO_STEPS.apply(TABLE[2:]).to_pylist() == [{"t": {"a": 2}}]


def test_apply_rejects_a_stream_without_reading_it():
    reader = TABLE.to_reader()
    with pytest.raises(nw.UsageError):
        TWO_STEPS.apply(reader)
    assert reader.read_all() == TABLE


@pytest.mark.parametrize(
    "open_data",
    [
        TABLE.to_reader,
        lambda: pl.DataFrame(TABLE).lazy(),
        lambda: pyarrow.dataset.dataset(TABLE),
        lambda: pyarrow.dataset.dataset(TABLE).scanner(),
    ],
)
def test_resolved_recipe_applies_to_a_stream(open_data):
    assert TWO_STEPS.resolve(open_data()).apply(TABLE.to_reader()).read_all().to_pylist() == EXPECTED
    one_step = nw.Recipe().parse_json("t").resolve(open_data())
    assert one_step.apply(TABLE.to_reader()).read_all()["t"][2].as_py() == [{"key": "a", "value": 2}]


def test_invalid_text_has_its_path_and_row():
    table = pa.concat_tables([TABLE, pa.table({"t": ["[{"]})])
    with pytest.raises(nw.DataError) as error:
        TWO_STEPS.resolve(table)
    assert (error.value.path, error.value.row) == ("t", 3)
