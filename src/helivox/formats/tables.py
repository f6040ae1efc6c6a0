"""Rows of named cells from CSV, TSV or JSON Lines, as editors and spreadsheets save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from helivox.errors import BadInput

type Cells = dict[str, str]

_DELIMITERS = ",;\t|，"
_HEADER_WITHIN_LINES = 20
_FORMULA = r"\s*[-=+@]"
_WORKBOOKS = ".xlsx", ".xls", ".ods", ".numbers"
_UNSEEN = "\0\x1a\u200b\u200e\u202a\u202c\ufeff"  # left by pasting, and by joining files
_LIKE_A_ROW = r"\n[^\n]*[^.\s]\.[A-Za-z]\w{2,3}\s*"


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
            f"{path} is not {encoding or 'UTF-8'} text; save it as UTF-8 or, for a manifest or "
            "a transcript, name its encoding with --encoding, such as gb18030, cp1252 or utf-16"
        )
    return text.removeprefix("\ufeff")


def read_table(
    path: Path, required: Collection[str], encoding: str | None = None
) -> Iterator[tuple[int, Cells]]:
    """Each row that is not blank, with its line number. Names are in lower case, with `_`."""
    if path.suffix.lower() in _WORKBOOKS:
        raise BadInput(f"{path} is a workbook; save its sheet as CSV UTF-8")
    text = read_text(path, encoding)
    is_json = path.suffix.lower() == ".jsonl" or re.match(r"\s*(\[\s*)?\{", text)
    try:
        yield from (_json_rows if is_json else _csv_rows)(text, required)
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


@lru_cache
def _name(heading: str) -> str:
    heading = unicodedata.normalize("NFKC", heading).lower().replace("%", " pct")
    return re.sub(r"[\W_]+", "_", heading).strip("_")


def _trimmed(cell: str) -> str:
    return cell.strip().strip(_UNSEEN).strip()


def _json_rows(text: str, required: Collection[str]) -> Iterator[tuple[int, Cells]]:
    for line, content in enumerate(map(_trimmed, text.split("\n")), start=1):
        if not content:
            continue
        whole = f"line {line}: JSON Lines needs one whole JSON object on each line"
        try:
            # Python writes NaN for what pandas read from an empty cell.
            row = json.loads(content, parse_constant=lambda word: None if word == "NaN" else word)
        except ValueError as error:
            raise BadInput(f"{whole} ({str(error).replace('line 1 ', '')})") from None
        if not isinstance(row, dict):
            raise BadInput(whole)
        row = {_name(key): "" if value is None else value for key, value in row.items()}
        for name in required:
            if name not in row:
                raise BadInput(f"line {line}: it has no {name!r}")
            if isinstance(row[name], list | dict):
                raise BadInput(f"line {line}: {name} must be a string, not a list or an object")
        yield line, {name: _trimmed(str(value)) for name, value in row.items()}


def _csv_rows(text: str, required: Collection[str]) -> Iterator[tuple[int, Cells]]:
    lines = io.StringIO(text).readlines()
    header_line, delimiter, names = _header(lines, required)
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise BadInput(f"line {header_line}: there are two {twice[0]!r} columns")
    rows = [
        (line, cells)
        for line, cells in _records(lines, header_line, delimiter)
        if any(cells) and not all(_name(c) == name for c, name in zip(cells, names, strict=False))
    ]
    named = max(index for index, name in enumerate(names, start=1) if name)
    # Every row may end in a delimiter. Where only some do, a cell has probably been split.
    width = max(len(names), min((len(cells) for _, cells in rows), default=0))
    for line, cells in rows:
        if any(cells[named:]) or len(cells) > width:
            raise BadInput(
                f"line {line}: more cells than columns; quote a text or a number that has "
                f"{delimiter!r}, and give each column a heading"
            )
        if missing := [name for name in names[len(cells) :] if name in required]:
            raise BadInput(f"line {line}: it has no {missing[0]!r}; part cells with {delimiter!r}")
        row = dict(zip(names, cells, strict=False))
        for name in required if delimiter == "," else ():
            if _is_prose_comma(lines[line - 1], row[name], cells[names.index(name) + 1 :]):
                raise BadInput(
                    f"line {line}: {name} may be cut at a comma; quote it, or take the space after "
                    "the comma out"
                )
        yield line, row


def _is_prose_comma(line: str, cell: str, later: list[str]) -> bool:
    """Whether words follow `cell` after a comma and a space, though it came after a bare comma."""
    return bool(later and re.match(r"[^\W\d]", later[0])) and f",{cell}, {later[0]}" in line


def _records(lines: Sequence[str], skip: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each, with the line on which it begins."""
    reader = csv.reader(lines[skip:], delimiter=delimiter, skipinitialspace=True)
    line = skip + 1
    for row in reader:
        # A cell may have several lines, but not ones that look like rows.
        if any(re.search(rf"{_LIKE_A_ROW}([{delimiter}]|$)", cell) for cell in row):
            raise BadInput(f"line {line}: a quotation mark is not closed on its line")
        yield line, [re.sub(rf"\A'(?={_FORMULA})", "", _trimmed(cell)) for cell in row]
        line = skip + reader.line_num + 1


def _header(lines: Sequence[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns, and the delimiter that it uses."""
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if set(names := list(map(_name, cells))).issuperset(required):
                return number, delimiter, names
    raise BadInput(f"no header row names the columns {' and '.join(required)}")
