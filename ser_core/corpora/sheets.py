"""Parsing of CSV, TSV, Excel and ODS files, with encoding, delimiter and header detection."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from ser_core import limits
from ser_core.errors import SerError

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOK_SUFFIXES)

_DELIMITERS = "\t;|,"  # in order of precedence when tied
_DELIMITER_SAMPLE_ROWS = 100
_HEADER_SAMPLE_ROWS = 200
_MIN_HEADER_FILL_RATIO = 0.75
_ESTIMATED_BYTES_PER_CELL = 10
_MISSING_MARKERS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--undefined--"}
_MAX_MAGNITUDE = 1e30
_UNICODE_MINUS = "\u2212"


def read_sheet(path: Path) -> pd.DataFrame:
    """Read a delimited text file, or the longest sheet of a workbook, as text.

    Title rows above the header, empty rows and columns, and repeated headers are dropped.

    Parameters
    ----------
    path
        File with one of `SUFFIXES`.

    Returns
    -------
    pd.DataFrame
        Stripped strings, shape (n_rows, n_columns), indexed by 1-based row number in the file.

    Raises
    ------
    SerError
        If the file is not a table, is malformed, or exceeds an input limit.
    """
    if path.stat().st_size > limits.MAX_TABLE_BYTES:
        raise SerError(f"{path.name} exceeds the limit of {limits.MAX_TABLE_BYTES // 10**6} MB")
    is_workbook = path.suffix.lower() in _WORKBOOK_SUFFIXES
    all_rows = _read_workbook_rows(path) if is_workbook else _read_text_rows(path)
    rows = {number: row for number, row in enumerate(all_rows, 1) if any(row)}
    if len(rows) > limits.MAX_FILES:
        raise SerError(f"{path.name} exceeds the limit of {limits.MAX_FILES:,} rows")
    if len(rows) < 2:
        raise SerError(f"{path.name} has no data rows below a header")

    header_number = _find_header_row(rows)
    header = rows[header_number]
    column_count = len(header)
    data_rows = {}
    for number, row in rows.items():
        if number <= header_number or row == header:
            continue
        if any(row[column_count:]):
            raise SerError(
                f"{path.name}, row {number}: more cells than the header in row {header_number}. "
                "Quote the values that contain the delimiter"
            )
        data_rows[number] = row[:column_count] + [""] * (column_count - len(row))

    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise SerError(f"{path.name} has two columns named {duplicates[0]!r}")
    sheet = pd.DataFrame(
        list(data_rows.values()), index=list(data_rows), columns=names, dtype=object
    )
    return sheet.loc[:, (sheet != "").any()]


def parse_numeric_columns(sheet: pd.DataFrame, *, name: str) -> pd.DataFrame:
    """Convert the columns in which most non-missing cells are numbers, and drop the others.

    The decimal separator, point or comma, is detected per column.

    Parameters
    ----------
    sheet
        Strings from `read_sheet`, shape (n_rows, n_columns).
    name
        Name of the table in error messages.

    Returns
    -------
    pd.DataFrame
        Floats, shape (n_rows, n_numeric_columns). Missing and infinite values are NaN.

    Raises
    ------
    SerError
        If a numeric column has a non-numeric or out-of-range cell, or an ambiguous comma.
    """
    numeric_columns = {}
    for column, cells in sheet.items():
        non_missing = cells[~cells.str.casefold().isin(_MISSING_MARKERS)]
        numbers = pd.to_numeric(non_missing, errors="coerce")
        if numbers.isna().any():
            normalized = _normalize_number_format(non_missing, f"{name}, {column}")
            numbers = pd.to_numeric(normalized, errors="coerce")
        if numbers.notna().sum() <= len(non_missing) / 2:
            continue
        is_invalid = numbers.isna() | ((numbers.abs() > _MAX_MAGNITUDE) & np.isfinite(numbers))
        if is_invalid.any():
            row_number = is_invalid.idxmax()
            raise SerError(
                f"{name}, row {row_number}: {cells[row_number]!r} in column {column} is not a "
                "valid number"
            )
        numeric_columns[column] = numbers.replace([np.inf, -np.inf], np.nan).reindex(sheet.index)
    return pd.DataFrame(numeric_columns, index=sheet.index, dtype=float)


def _find_header_row(rows: dict[int, list[str]]) -> int:
    """Return the number of the first of `rows` with about the modal count of non-empty cells."""
    cell_counts = {
        number: sum(map(bool, row)) for number, row in islice(rows.items(), _HEADER_SAMPLE_ROWS)
    }
    frequencies = Counter(count for count in cell_counts.values() if count > 1)
    modal_count = frequencies.most_common(1)[0][0] if frequencies else 1
    min_count = max(_MIN_HEADER_FILL_RATIO * modal_count, min(2, modal_count))
    return next(number for number, count in cell_counts.items() if count >= min_count)


def _normalize_number_format(cells: pd.Series, location: str) -> pd.Series:
    """Rewrite `cells` with a decimal point and no digit grouping. Errors start with `location`."""
    cells = cells.str.replace(_UNICODE_MINUS, "-").str.replace(r"[\s']", "", regex=True)
    matches_point = _matches_number_format(cells, thousands=",", decimal=".")
    matches_comma = _matches_number_format(cells, thousands=".", decimal=",")
    if matches_point and matches_comma:
        ambiguous = cells[cells.str.fullmatch(r"[-+]?\d+,\d{3}")]
        if not ambiguous.empty:
            raise SerError(
                f"{location}: {ambiguous.iloc[0]!r} could have a decimal comma or a thousands "
                "separator. Save the table with decimal points"
            )
    if matches_point:
        return cells.str.replace(",", "")
    if matches_comma:
        return cells.str.replace(".", "").str.replace(",", ".")
    return cells


def _matches_number_format(cells: pd.Series, *, thousands: str, decimal: str) -> bool:
    """Return whether all number-like `cells` are valid with these separators."""
    integer_part = rf"(?:\d*|[1-9]\d{{0,2}}(?:{re.escape(thousands)}\d{{3}})+)"
    pattern = rf"[-+]?{integer_part}(?:{re.escape(decimal)}\d*)?(?:[eE][-+]?\d+)?"
    number_like = cells[cells.str.fullmatch(r"[-+\d.,eE]+")]
    return bool(number_like.str.fullmatch(pattern).all())


def _read_text_rows(path: Path) -> list[list[str]]:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise SerError(f"{path.name} is not a text table. Save it as CSV in UTF-8")
    # Remove Excel's delimiter declaration, such as "sep=;".
    text = re.sub(r"\A\"?sep=.\"?", "", unicodedata.normalize("NFC", text))
    try:
        return _split_rows(text, _detect_delimiter(text))
    except csv.Error:
        raise SerError(f"{path.name} is not a table, or has an unclosed quote") from None


def _detect_delimiter(text: str) -> str:
    """Return the delimiter that splits the most rows of `text` into equally many cells."""

    def count_consistent_rows(delimiter: str) -> int:
        rows = _split_rows(text, delimiter, _DELIMITER_SAMPLE_ROWS)
        frequencies = Counter(len(row) for row in rows if len(row) > 1)
        return max(frequencies.values(), default=0)

    return max(_DELIMITERS, key=count_consistent_rows)


def _split_rows(text: str, delimiter: str, max_rows: int | None = None) -> list[list[str]]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in islice(reader, max_rows)]


def _read_workbook_rows(path: Path) -> list[list[str]]:
    max_cells = limits.MAX_TABLE_BYTES // _ESTIMATED_BYTES_PER_CELL
    try:
        if _get_uncompressed_size(path) > limits.MAX_TABLE_BYTES:
            megabytes = limits.MAX_TABLE_BYTES // 10**6
            raise SerError(f"{path.name} exceeds the limit of {megabytes} MB when decompressed")
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=False)
                for name in workbook.sheet_names
            ]
            sheet = max(sheets, key=lambda sheet: sheet.height)
            if sheet.total_height * sheet.total_width > max_cells:
                raise SerError(f"{path.name} exceeds the limit of {max_cells:,} cells")
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError, zipfile.BadZipFile:
        raise SerError(f"{path.name} is not a workbook, or is corrupt or encrypted") from None
    return [[_format_cell(cell) for cell in row] for row in rows]


def _get_uncompressed_size(path: Path) -> int:
    """Return the size of the contents of `path` in bytes; XLSX and ODS files are zip archives."""
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _format_cell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}"
    return unicodedata.normalize("NFC", str(cell)).strip()
