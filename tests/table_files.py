"""Writes one table as each kind of file."""

import csv
import gzip

import duckdb
import numpy as np
import pyogrio.raw
import xlsxwriter

ENDINGS = [".csv", ".csv.gz", ".xlsx", ".parquet", ".gpkg"]


def write_workbook(path, **sheets):
    """A cell may be a pair: its value and its number format."""
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                for column, cell in enumerate(row):
                    value, *codes = cell if isinstance(cell, tuple) else (cell,)
                    sheet.write(
                        at, column, value, *(book.add_format({"num_format": c}) for c in codes)
                    )
    return path


def write_layer(path, header, rows, layer="table"):
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    fields = [column.astype(object) if column.dtype.kind == "U" else column for column in columns]
    pyogrio.raw.write(path, None, fields, header, layer=layer, driver="GPKG")
    return path


def write_parquet(path, query):
    duckdb.connect().sql(query).write_parquet(str(path))
    return path


def write(path, header, rows):
    """Cells are text or numbers, and keep their types where the kind of file has any."""
    if path.suffix == ".xlsx":
        return write_workbook(path, data=[header, *rows])
    if path.suffix == ".gpkg":
        return write_layer(path, header, rows)
    if path.suffix == ".parquet":
        values = ", ".join(map(repr, map(tuple, rows)))
        names = ", ".join(f'"{name}"' for name in header)
        return write_parquet(path, f"FROM (VALUES {values}) AS t({names})")
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path
