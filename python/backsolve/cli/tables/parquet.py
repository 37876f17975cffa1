"""Parquet files, read by Arrow."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..._runtime.optional import require
from .arrow import pa
from .schema import register_pandas_types, with_range_index
from .table import Batch, Table, naming_file


@contextmanager
def open_parquet(arguments: argparse.Namespace) -> Iterator[Table]:
    path = arguments.table

    def read(size: int) -> Iterator[Batch]:
        n_read = 0
        with naming_file(path, "Parquet", pa.ArrowException, OSError):
            for batch in parquet.iter_batches(size, use_threads=False):
                rows = n_read + np.arange(len(batch))
                index = [] if labels is None else [pa.array(labels.start + labels.step * rows)]
                yield Batch(batch.columns + index, rows + 1)
                n_read += len(batch)
        if not n_read:
            yield Batch([pa.nulls(0, field.type) for field in schema], np.arange(0))

    with open(path, "rb") as file:
        with naming_file(path, "Parquet", pa.ArrowException, OSError):
            reader = require("pyarrow.parquet", "cli")
            register_pandas_types(reader.read_schema(file))
            # Read through a small buffer, since one row group may be larger than memory.
            parquet = reader.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)
        n_rows = parquet.metadata.num_rows
        schema, labels = with_range_index(parquet.schema_arrow, n_rows)
        yield Table(
            path,
            schema.names,
            read,
            decimal=arguments.decimal,
            n_rows=n_rows,
            schema=schema,
            ends_in_index=labels is not None,
        )
