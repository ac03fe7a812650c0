"""The variables of a DDI Codebook. Its statistics of the rows are never used."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from xml.etree.ElementTree import Element

from cortec.curator.draft.codebook.book import (
    Codebook,
    Variable,
    as_text,
    guarded,
    labelled,
    point,
    with_missing,
)
from cortec.tables.read.ddi import attribute, is_numeric, read_ddi, text_of
from cortec.tables.read.fixed import Field

# IPUMS gives the codes of an amount as lines of prose, such as "999999999 = N.I.U.".
_INSTRUCTION = re.compile(r"^(?:Codes)? *(-?[0-9]+(?:\.[0-9]+)?) *= *(.+)", re.MULTILINE)
_MEASURES = {"contin": "scale", "interval": "scale", "ratio": "scale"}
_STATISTICS = (
    "It holds statistics of its rows, and tools that write those also read ranges and values off "
    "the rows."
)


def ddi(path: str, encoding: str | None) -> dict[str, Codebook]:
    books = {}
    for name, table in read_ddi(path, encoding).items():
        found = [(var.get("name", "").strip(), var) for var in table.variables]
        weights = [name for name, var in found if name and var.get("wgt") == "wgt"]
        counted = any(
            var.find(tag) is not None for _, var in found for tag in ("sumStat", "catgry/catStat")
        )
        books[name] = Codebook(
            path,
            [guarded(name, _variable, var) for name, var in found],
            weight=weights[0] if len(weights) == 1 else None,
            from_rows=_STATISTICS * counted,
        )
    return books


def _variable(name: str, element: Element) -> Variable:
    words = text_of(element, "labl") or text_of(element, "qstn/qstnLit")
    numeric, places = is_numeric(element), element.get("dcml", "").strip()
    listed = dict(_INSTRUCTION.findall(text_of(element, "codInstr")) if numeric else ())
    listed |= {tag.get("VALUE", ""): "" for tag in element.findall("valrng/item")}
    missing = [tag.get("VALUE", "") for tag in element.findall("invalrng/item")]
    for tag in element.findall("catgry"):
        listed[code := text_of(tag, "catValu")] = text_of(tag, "labl") or text_of(tag, "txt")
        missing += [code] * (tag.get("missing") == "Y")
    variable = Variable(
        name,
        "category",
        words,
        {_code(code, element): label for code, label in listed.items()},
        missing=tuple(_code(code, element) for code in missing),
    )
    if not numeric:
        dated = attribute(element, "varFormat", "category") == "date" and not listed
        return replace(variable, type="date") if dated else variable
    if not re.fullmatch("[0-9]{0,2}", places):
        raise ValueError("its `dcml` is no number of decimals")
    variable = with_missing(variable, [*map(_codes_in, element.findall("invalrng/range"))])
    ranges = element.findall("valrng/range")
    first = min(ranges, key=lambda tag: _ends(tag)[0], default=Element("range"))
    last = max(ranges, key=lambda tag: _ends(tag)[1], default=Element("range"))
    ends = [end if math.isfinite(end) else None for end in (_ends(first)[0], _ends(last)[1])]
    whole = places == "0" or (not places and attribute(element, "valrng/range", "UNITS") == "INT")
    variable = replace(
        variable,
        type="integer" if whole and not any(end % 1 for end in ends if end) else "real",
        low=ends[0],
        high=ends[1],
        exclusive=("minExclusive" in first.attrib, "maxExclusive" in last.attrib),
        keys={"decimals": int(places)} if places not in ("", "0") else {},
    )
    if element.get("wgt") == "wgt":
        return replace(variable, omitted="It is a weight. To use it, name it with --weight.")
    if element.find("catgry") is None and element.find("valrng/item") is None:
        return variable
    measure = element.get("nature") or element.get("intrvl", "")
    return labelled(variable, _MEASURES.get(measure, measure))


def _ends(element: Element) -> tuple[float, float]:
    low, high = (
        point("real", element.get(f"{end}Exclusive", element.get(end))) for end in ("min", "max")
    )
    return -math.inf if low is None else low, math.inf if high is None else high


def _codes_in(element: Element) -> tuple[float, float]:
    low, high = _ends(element)
    return (
        math.floor(low) + 1 if "minExclusive" in element.attrib else low,
        math.ceil(high) - 1 if "maxExclusive" in element.attrib else high,
    )


def _code(code: str, element: Element) -> str:
    """A code as the data's reader will spell it. Nesstar writes "Sysmiss" for an empty cell."""
    code = "" if code.strip() in ("Sysmiss", ".") else code.strip()
    if not (is_numeric(element) and re.fullmatch("-?[0-9]{1,30}", code)):
        return code
    with suppress(ValueError):
        start, stop, places = Field.of(element)
        # A code that is too wide to gain the implied decimals already includes them.
        if places and len(code) + places > stop - start:
            return as_text(int(code) / 10**places)
    return str(int(code))
