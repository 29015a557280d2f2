"""CSV and LaTeX serialization of tables, with user-supplied text escaped."""

import pandas as pd

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: rf"\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be parsed as arguments of the preceding \\.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "ε": r"$\varepsilon$",
        "σ": r"$\sigma$",
        "α": r"$\alpha$",
        "Δ": r"$\Delta$",
        "\n": " ",
    }
)


def encode_csv(table: pd.DataFrame) -> bytes:
    """Serialize a table as CSV, preventing formula injection.

    Parameters
    ----------
    table
        The index is omitted. Text cells and headers that a spreadsheet would evaluate as a
        formula are prefixed with an apostrophe.

    Returns
    -------
    bytes
        UTF-8. Non-ASCII output starts with a byte order mark, which Excel needs to decode it.
    """
    text_columns = table.select_dtypes(exclude="number")
    escaped = table.assign(**{name: table[name].map(_escape_formula) for name in text_columns})
    text = escaped.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def encode_latex(table: pd.DataFrame, caption: str) -> bytes:
    """Serialize a table as a LaTeX ``table`` environment that uses the booktabs package.

    Parameters
    ----------
    table
        The index is omitted. Floats have 4 significant digits, and missing values are empty.
    caption
        Plain text; special characters are escaped.

    Returns
    -------
    bytes
        UTF-8 LaTeX source.
    """
    alignment = "".join(
        "r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in table.dtypes
    )
    styler = table.map(_format_latex).rename(columns=_format_latex).style.hide(axis="index")
    source = styler.to_latex(column_format=alignment, hrules=True, caption=_format_latex(caption))
    return str(source).encode()


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES):
        return f"'{cell}"
    return cell


def _format_latex(cell: object) -> str:
    if pd.isna(cell):
        return ""
    text = f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    return text.translate(_LATEX_ESCAPES)
