"""Parquet files, read by Arrow."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..._runtime.optional import require
from .arrow import pa
from .table import Batch, Table, naming_file


@contextmanager
def open_parquet(arguments: argparse.Namespace) -> Iterator[Table]:
    path = arguments.table

    def read(size: int) -> Iterator[Batch]:
        n_read = 0
        with naming_file(path, "Parquet", pa.ArrowException, OSError):
            for batch in parquet.iter_batches(size, use_threads=False):
                yield Batch(batch.columns, n_read + 1 + np.arange(len(batch)))
                n_read += len(batch)
        if not n_read:
            yield Batch([pa.nulls(0, field.type) for field in parquet.schema_arrow], np.arange(0))

    with open(path, "rb") as file:
        with naming_file(path, "Parquet", pa.ArrowException, OSError):
            # Read through a small buffer, since one row group may be larger than memory.
            parquet = require("pyarrow.parquet", "cli").ParquetFile(
                file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            )
        yield Table(path, parquet.schema_arrow.names, read, decimal=arguments.decimal, n_rows=parquet.metadata.num_rows)
