"""Depth and gas from text lines, in each vendor's own layout."""

import functools
import operator
import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from helivox.errors import BadInput
from helivox.messages import Code

METRES = {"m": 1.0, "msw": 1.0, "ft": 0.3048, "fsw": 0.3064, "cm": 0.01}
_SPELT_OUT = {"feet": "ft", "meters": "m", "metres": "m"}
_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}
_KINDS = "udp", "tcp", "tcp-listen"
_ABOVE_WATER_M = 2.0  # a gauge on deck reads a little under zero
_ECHO_SOUNDER = "(DBT|DPT|DBS|DBK)"
_PADDING = "".join(map(chr, range(33))) + "\ufeff"
_NUMBER = r"([-+]?(?:\d+(?:[.,]\d+)?|\.\d+))"
_UNITS = "msw|fsw|cm|mm|ft|feet|m|met(?:er|re)s|%|m?bar|psi|[km]pa|atm|ppm"
# Possessive, or feet would pass for metres when what follows the unit does not fit.
_UNIT = rf"(?i: *({_UNITS})(?![\w=:]))?+"
_END = r"(?!\w|\.\S)"


@dataclass(frozen=True)
class Link:
    kind: str
    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            if parts.scheme in _KINDS and parts.hostname and parts.port:
                parts.hostname.encode("idna")
                return cls(parts.scheme, parts.hostname, parts.port)
        except ValueError:
            pass
        forms = ", ".join(f"{kind}://HOST:PORT" for kind in _KINDS)
        raise BadInput(Code.NOT_A_LINK(forms=forms, link=url[:80]), "telemetry")


@dataclass(frozen=True)
class Layout:
    """A field is a place, from 1, or the label that stands before the number."""

    match: str | None = None
    """Other lines than those that hold this are someone else's."""
    depth: str | None = None
    """None takes a line that is one number."""
    unit: str = "m"
    o2: str | None = None
    n2: str | None = None
    separator: str | None = None

    def check(self) -> None:
        if _unit(self.unit) not in METRES:
            raise BadInput(Code.DEPTH_UNIT(unit=self.unit, units=", ".join(METRES)), "depth_unit")
        for name, field in ("depth", self.depth), ("o2", self.o2), ("n2", self.n2):
            if re.fullmatch(r"0+|-\d+", field or ""):
                raise BadInput(Code.FIELD_NUMBER(), f"{name}_field")
        if re.search(rf"\b\w{{0,2}}{_ECHO_SOUNDER}\b", self.match or ""):
            raise BadInput(Code.ECHO_SOUNDER(match=self.match), "telemetry_match")

    def read(self, line: str) -> dict[str, float] | None:
        """Settings of a channel, or None for another's line. A malformed one raises ValueError."""
        line = line.strip(_PADDING)
        if not line or re.match(rf"\$\w\w{_ECHO_SOUNDER},", line):
            return None
        if self.match and not re.search(_whole(self.match), line):
            return None
        if self.depth and not self.depth.isdecimal() and not re.search(_whole(self.depth), line):
            return None
        line, values = _checked(line), {}
        for name, field in self._fields().items():
            if field or name == "depth_m":
                number, unit = _find(line, field, self.separator)
                if unit and unit not in (METRES if name == "depth_m" else ["%"]):
                    raise ValueError(f"{unit} is not a unit for {name}")
                scale = METRES[unit or _unit(self.unit)] if name == "depth_m" else 1
                values[name] = number * scale
        if -_ABOVE_WATER_M <= values["depth_m"] < 0:
            values["depth_m"] = 0.0
        return {name: round(value, 2) for name, value in values.items()}

    def _fields(self) -> dict[str, str | None]:
        return {"depth_m": self.depth, "o2_pct": self.o2, "n2_pct": self.n2}


def _whole(text: str) -> str:
    """So that D1 is not found in D10."""
    before, after = r"(?<!\w)" * text[0].isalnum(), r"(?!\w)" * text[-1].isalnum()
    return before + re.escape(text) + after


def _checked(line: str) -> str:
    """Without its NMEA checksum."""
    if not (sentence := re.fullmatch(r"([$!](.*))\*([0-9A-Fa-f]{2})", line)):
        return line
    if functools.reduce(operator.xor, sentence[2].encode(), 0) != int(sentence[3], 16):
        raise ValueError("the checksum is wrong")
    return sentence[1]


def _find(line: str, field: str | None, separator: str | None) -> tuple[float, str]:
    if field and not field.isdecimal():
        label = _whole(field.rstrip("=:") or field) + """["']?"""
        # Where a comma follows the label, it parts the fields and is no decimal mark.
        if found := re.search(rf"{label},\s*{_NUMBER.replace('[.,]', '[.]')}{_UNIT}{_END}", line):
            return float(found[1]), _unit(found[2] or "")
        found = re.search(rf"""{label}\s*[=:;\s]\s*["']? *{_NUMBER}{_UNIT}{_END}""", line)
    else:
        cell = _cell(line, int(field), _separator(line, separator)) if field else line
        found = re.fullmatch(_NUMBER + _UNIT, cell.strip(' "'))
    if not found:
        raise ValueError(f"there is no number in field {field or 1}")
    if grouped := re.match(r"[-+]?[1-9],\d{3}(?!\d)", found.string[found.start(1) :]):
        raise ValueError(f"the comma in {grouped[0]} may mark thousands or decimals")
    return float(found[1].replace(",", ".")), _unit(found[2] or "")


def _cell(line: str, place: int, separator: str) -> str:
    """Where spaces part the cells, one also parts a number from its unit."""
    mark = separator.strip(" ") or None
    cell, after, *_ = [*line.split(mark)[place - 1 :], "", ""]
    return f"{cell} {after}" if not mark and re.fullmatch(_UNITS, after.lower()) else cell


def _unit(word: str) -> str:
    return _SPELT_OUT.get(word.lower(), word.lower())


def _separator(line: str, given: str | None) -> str:
    if given:
        return _SEPARATORS.get(given.lower(), given)
    mark = next((mark for mark in ";\t|," if mark in line), " ")
    if mark == "," and " " in line and not re.search(r"\.\d|\D,|,\D", line):
        raise ValueError("commas or spaces may part its fields; set telemetry_separator")
    return mark
