"""A list of recordings with what was said in them."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from helivox.errors import BadInput
from helivox.formats.tables import Cells, read_table
from helivox.recognition.languages import parse_language

UNLABELLED = "unlabelled"

# The words for each, in a cell or in a folder's name.
DOMAINS = dict.fromkeys(("air", "normal", "空气", "常压"), "air")
DOMAINS |= dict.fromkeys(("heliox", "helium", "氦氧", "氦气"), "heliox")
KINDS = {f"{kind}{s}": kind for kind in ("character", "word", "sentence") for s in ("", "s")}

_METRES = "msw|met(?:re|er)s|m|米"
_OTHER_HEADINGS = {
    "speaker": "speaker_(id|name)|说话人",
    "language": "lang|语言",
    "depth_m": f"(depth|深度|水深)_?(in_)?({_METRES})",
    "o2_pct": "(o2|oxygen|氧气?)_(pct|percent)",
    "n2_pct": "(n2|nitrogen|氮气?)_(pct|percent)",
}
# Passing over one of these would drop the dive in silence, and reading it would be a guess.
_UNCLEAR_HEADINGS = {
    "depth_m": ("(depth|深度|水深)(_?(in_)?(ft|feet|fsw|cm))?", "the depth in metres"),
    "o2_pct": ("(he|helium)(_pct|_percent)?|(o2|oxygen|氧气?)(_bar)?", "the oxygen in per cent"),
    "n2_pct": ("n2|nitrogen|氮气?", "the nitrogen in per cent"),
}
_UNKNOWN = {"-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
_FORMULA_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#N/A", "#ERROR!"}


@dataclass(frozen=True)
class Row:
    line: int
    audio: Path
    text: str
    speaker: str | None = None
    language: str | None = None
    kind: str | None = None
    """character, word or sentence; or UNLABELLED, for speech with no text"""
    domain: str | None = None
    """air or heliox"""
    pair: str | None = None
    depth_m: float | None = None
    o2_pct: float | None = None
    n2_pct: float | None = None
    shift: float | None = None


def read_manifest(path: Path, encoding: str | None = None, needs_text: bool = True) -> list[Row]:
    rows = []
    for line, cells in read_table(path, ("audio", "text") if needs_text else ("audio",), encoding):
        try:
            rows.append(_row(line, cells, path.parent))
        except BadInput as error:
            raise BadInput(f"{path}: line {line}: {error}") from None
    if not rows:
        raise BadInput(f"{path}: it lists no recordings")
    return rows


def _row(line: int, cells: Cells, folder: Path) -> Row:
    cells = cells | {name: cells[heading] for name, heading in _stand_ins(tuple(cells)).items()}
    if (text := _words(cells, "text")) in _FORMULA_ERRORS:
        raise BadInput(f"text is {text}, a spreadsheet's error; type ' before a leading - or =")
    language = _setting(cells, "language")
    return Row(
        line,
        folder / _path(cells["audio"]),
        text,
        _words(cells, "speaker") or None,
        None if language.lower() in ("", "auto") else parse_language(language),
        _choice(cells, "kind", KINDS),
        _choice(cells, "domain", DOMAINS),
        _words(cells, "pair") if _setting(cells, "pair") else None,
        _number(cells, "depth_m", unit=_METRES),
        _number(cells, "o2_pct", unit="%"),
        _number(cells, "n2_pct", unit="%"),
        _number(cells, "shift", unit=""),
    )


@lru_cache
def _stand_ins(headings: tuple[str, ...]) -> dict[str, str]:
    """For each column that is not there under its own name, the heading that means it."""
    found = {
        name: heading
        for name, pattern in _OTHER_HEADINGS.items()
        for heading in headings
        if name not in headings and re.fullmatch(pattern, heading)
    }
    for name, (pattern, meaning) in _UNCLEAR_HEADINGS.items():
        for heading in headings:
            if name not in (*headings, *found) and re.fullmatch(pattern, heading):
                raise BadInput(f"the column {heading!r} is not read; give {meaning} as {name}")
    return found


def _path(cell: str) -> Path:
    if not (cell := cell.strip('"')):  # Explorer's "Copy as path" adds them
        raise BadInput("it names no audio file")
    if re.search(r"[\0-\x1f]", cell):
        raise BadInput(
            f"audio is {cell!r}; write / between folders, since JSON takes \\ for a code"
        )
    if PureWindowsPath(cell).is_absolute() and not Path(cell).is_absolute():
        raise BadInput(f"{cell} is on a Windows drive; give the path from the manifest's folder")
    return Path(cell.replace("\\", "/"))


def _words(cells: Cells, name: str) -> str:
    """With plain spaces, or an adapter would learn to write the no-break ones of pasted text."""
    return re.sub(r"[^\S\n]+", " ", cells.get(name, ""))


def _setting(cells: Cells, name: str) -> str:
    """A Chinese keyboard types full-width letters and digits."""
    cell = unicodedata.normalize("NFKC", cells.get(name, ""))
    return "" if cell in _UNKNOWN else cell


def _choice(cells: Cells, name: str, meanings: dict[str, str]) -> str | None:
    word = _setting(cells, name).lower()
    if word and word not in meanings:
        allowed = ", ".join(dict.fromkeys(meanings.values()))
        raise BadInput(f"{name} is {cells[name]!r}; use {allowed}")
    return meanings.get(word)


def _number(cells: Cells, name: str, unit: str) -> float | None:
    if not (cell := _setting(cells, name)):
        return None
    # A comma is taken as decimal, since no dive has reached a thousand metres.
    pattern = rf"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(?:{unit})?"
    if not (number := re.fullmatch(pattern, cell.lower().replace(",", "."))):
        of = " of metres" if unit == _METRES else ""
        raise BadInput(f"{name} is {cell!r}, which is not a number{of}")
    return float(number[1])
