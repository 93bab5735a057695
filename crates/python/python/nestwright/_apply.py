"""The `apply` method, which reshapes data in memory."""

import sys
from typing import Any, Protocol, TypeVar, overload

from nestwright import _native
from nestwright._native import Batch, Stream
from nestwright._types import HasArrowArray, HasArrowStream, PolarsLazyFrame, PyarrowDataset


class _TypePreservingInput(HasArrowStream, Protocol):
    """Matches the tables, batches and readers of pyarrow and Polars, without importing either library."""

    @property
    def schema(self) -> Any: ...


_InputT = TypeVar("_InputT", bound=_TypePreservingInput)


class ApplyMixin:
    """Provides `apply` to `Recipe` and `Plan`, each of which defines `_applier`."""

    _applier: _native.Applier

    @overload
    def apply(self, data: _InputT) -> _InputT: ...  # type: ignore[overload-overlap]
    @overload
    def apply(self, data: HasArrowStream | PolarsLazyFrame | PyarrowDataset) -> Stream: ...
    @overload
    def apply(self, data: HasArrowArray) -> Batch: ...
    def apply(self, data: Any) -> Any:
        """Reshapes `data`, which implements the Arrow PyCapsule interface. The result shares buffers with `data`.

        For a pyarrow `Table`, `RecordBatch` or `RecordBatchReader`, or a Polars `DataFrame`, the result has the same
        type as `data`. For any other stream it is a `Stream`, and for any other batch a `Batch`. Readers and streams
        are reshaped lazily, as they are read.

        `data` may also be a Polars `LazyFrame`, or a pyarrow `Dataset` or `Scanner`. The result is then a `Stream`.

        A recipe whose output schema depends on the data is resolved against a table or a batch. For a stream that
        raises `UsageError`: call `Recipe.resolve` first.
        """
        # `data` cannot come from a library that has not been imported.
        pyarrow = sys.modules.get("pyarrow")
        polars = sys.modules.get("polars")
        if pyarrow and isinstance(data, pyarrow.Table):
            return pyarrow.RecordBatchReader.from_stream(self._applier.apply_to_stream(data, lazy=False)).read_all()
        if pyarrow and isinstance(data, pyarrow.RecordBatch):
            return pyarrow.record_batch(self._applier.apply_to_batch(data))
        if pyarrow and isinstance(data, pyarrow.RecordBatchReader):
            # A Python iterator preserves the class of an exception. The C stream interface passes only its message.
            stream = self._applier.apply_to_stream(data, lazy=True)
            return pyarrow.RecordBatchReader.from_batches(pyarrow.schema(stream), map(pyarrow.record_batch, stream))
        if polars and isinstance(data, polars.DataFrame):
            return polars.DataFrame(self._applier.apply_to_stream(data, lazy=False))
        if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
            return self._applier.apply_to_stream(data, lazy=self._applier.is_resolved())
        data = open_arrow_data(data)
        if hasattr(type(data), "__arrow_c_stream__"):
            return self._applier.apply_to_stream(data, lazy=True)
        return self._applier.apply_to_batch(data)


def resolve_native_recipe(recipe: _native.Recipe, data: Any) -> _native.Recipe:
    """Returns `recipe` with the types and keys of all rows of `data`, which is any input of `apply`."""
    return _native.Applier.resolve_recipe(recipe, lambda: open_arrow_data(data), can_reopen=_is_query(data))


def open_arrow_data(data: Any) -> Any:
    """Returns any input of `apply` as an object with `__arrow_c_stream__` or `__arrow_c_array__`."""
    if (stream := _open_query(data)) is not None:
        return stream
    if hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "__arrow_c_array__"):
        return data
    raise TypeError(f"expected Arrow data, which has __arrow_c_stream__ or __arrow_c_array__, not {type(data)}")


def _is_query(data: Any) -> bool:
    """Returns whether `data` is a `LazyFrame` or a `Dataset`, whose rows can be read several times."""
    polars = sys.modules.get("polars")
    pyarrow_dataset = sys.modules.get("pyarrow.dataset")
    return bool(
        (polars and isinstance(data, polars.LazyFrame))
        or (pyarrow_dataset and isinstance(data, pyarrow_dataset.Dataset))
    )


def _open_query(data: Any) -> Any:
    """Returns an Arrow stream of the rows of a `LazyFrame`, `Dataset` or `Scanner`, and `None` for any other `data`."""
    polars = sys.modules.get("polars")
    pyarrow_dataset = sys.modules.get("pyarrow.dataset")
    if polars and isinstance(data, polars.LazyFrame):
        batches = data.collect_batches(lazy=True) if hasattr(data, "collect_batches") else None
        if not hasattr(batches, "__arrow_c_stream__"):
            raise TypeError(
                f"Polars {polars.__version__} cannot stream a LazyFrame; upgrade it, or pass data.collect()"
            )
        return batches
    if pyarrow_dataset and isinstance(data, pyarrow_dataset.Dataset):
        return data.scanner().to_reader()
    if pyarrow_dataset and isinstance(data, pyarrow_dataset.Scanner):
        return data.to_reader()
    return None
