"""Rows of named cells from CSV, TSV or JSON Lines, as editors and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from helivox.errors import BadInput

Cells = dict[str, str]

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20
_FORMULA = r"\s*[-=+@]"


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        text = path.read_text(encoding or "utf-8-sig")
    except OSError as error:
        raise BadInput.from_os_error(error, path) from error
    except LookupError:
        raise BadInput(f"unknown encoding {encoding!r}") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise BadInput(
            f"{path} is not {encoding or 'UTF-8'} text; save it as UTF-8, or name its encoding "
            "with --encoding, such as gb18030, cp1252 or utf-16"
        )
    return text.removeprefix("\ufeff")


def read_table(
    path: Path, required: Collection[str], encoding: str | None = None
) -> Iterator[tuple[int, Cells]]:
    """Each row that is not blank, with its line number. Names are in lower case, with `_`."""
    text = read_text(path, encoding)
    try:
        is_json = re.match(r"\s*(\[\s*)?\{", text)
        rows = _json_rows(text) if is_json else _csv_rows(text, required)
        for line, cells in rows:
            if missing := [name for name in required if name not in cells]:
                raise BadInput(f"line {line}: it has no {missing[0]!r}")
            yield line, cells
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except csv.Error:
        raise BadInput(f"{path}: a cell is too long; is a quotation mark not closed?") from None


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV that a spreadsheet opens as UTF-8, and in which it takes no text for a formula."""
    output = io.StringIO()
    csv.writer(output).writerows(
        [re.sub(rf"\A(?={_FORMULA})", "'", cell) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return "\ufeff" + output.getvalue()


def _name(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.lower().replace("%", " pct")).strip("_")


def _json_rows(text: str) -> Iterator[tuple[int, Cells]]:
    for line, content in enumerate(text.split("\n"), start=1):
        if not content.strip():
            continue
        try:
            row = json.loads(content)
        except ValueError:
            row = None
        if not isinstance(row, dict):
            raise BadInput(f"line {line}: JSON Lines needs one whole JSON object on each line")
        yield line, {_name(k): "" if v is None else str(v).strip() for k, v in row.items()}


def _csv_rows(text: str, required: Collection[str]) -> Iterator[tuple[int, Cells]]:
    lines = io.StringIO(text).readlines()
    header_line, delimiter, names = _header(lines, required)
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise BadInput(f"line {header_line}: there are two {twice[0]!r} columns")
    width = max(index for index, name in enumerate(names, start=1) if name)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True)
    line = header_line + 1
    for row in reader:
        cells = [re.sub(rf"\A'(?={_FORMULA})", "", cell.strip()) for cell in row]
        if any(cells[width:]):
            raise BadInput(
                f"line {line}: more cells than columns; quote text that has {delimiter!r}"
            )
        # A cell may have several lines, but not ones that look like rows.
        if any(re.search(rf"\n[^\n]*\.\w{{3,4}}\s*([{delimiter}]|$)", cell) for cell in row):
            raise BadInput(f"line {line}: a quotation mark is not closed on its line")
        if any(cells) and list(map(_name, cells)) != names:
            yield line, dict(zip(names, cells, strict=False))
        line = header_line + reader.line_num + 1


def _header(lines: Sequence[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns, and the delimiter that it uses."""
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if set(names := list(map(_name, cells))).issuperset(required):
                return number, delimiter, names
    raise BadInput(f"no header row names the columns {' and '.join(required)}")
