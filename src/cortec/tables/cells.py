"""Cells of any Arrow type as the text that a person would read in them."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.schema.edge import DAY
from cortec.tables.arrays import from_numpy, from_texts, holds_byte, matches, text_scalar, to_numpy

# Every kind of space, the invisible marks that pasting leaves, and fixed-width exports' NUL.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u200e\u200f\ufeff"
# Letters, digits and signs as East Asian keyboards type them.
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
# How R, pandas, SQL, SAS, Stata, spreadsheets and people write that a value is missing.
_NOBODY = (
    r"(?i)^(n/?a|n\.a\.?|<na>|nan|nat|null|\(null\)|\\N|none|nil|missing|unknown|undefined"
    r"|#(n/a|error|null!|ref!|value!|name\?)|[-.?\x{2013}\x{2014}]+)$"
)
# How R writes the number 100000, and pandas a large float.
_EXPONENT = r"^-?[1-9](\.[0-9]+)?e\+[0-9]{2}$"


def as_text(cells: pa.Array, decimal: str | None = None) -> pa.Array:
    """Trimmed strings, empty for nulls and NaN. Whole numbers have no point, and dates are ISO.

    Typed numbers are spelled with the `decimal` mark, so that they read back unchanged.
    Raises `pyarrow.ArrowException` for cells that have no text, such as lists.
    """
    kind = cells.type
    if pa.types.is_dictionary(kind):
        texts = as_text(cells.dictionary, decimal).take(cells.indices)
    elif isinstance(kind, pa.BaseExtensionType):
        texts = _extension_text(cells)
    elif pa.types.is_floating(kind):
        texts = _float_text(cells)
    elif pa.types.is_timestamp(kind):
        texts = pc.replace_substring_regex(
            wall_clock(cells).cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "", max_replacements=1
        )
    elif pa.types.is_duration(kind):
        texts = _duration_text(cells)
    elif pa.types.is_time(kind):
        texts = pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$", "")
    elif pa.types.is_integer(kind):
        texts = cells.cast(pa.string())
    else:
        texts = pc.utf8_trim(cells.cast(pa.string()), _PADDING)
    if decimal == "," and (pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        texts = pc.replace_substring(texts, ".", ",")
    return pc.coalesce(texts, text_scalar("")) if texts.null_count else texts


def distinct(cells: pa.Array, decimal: str | None = None) -> tuple[pa.Array, NDArray[np.integer]]:
    """Texts, and for each cell the place of its own. Some texts may repeat or go unused."""
    if not pa.types.is_dictionary(cells.type):
        quick = pa.types.is_primitive(cells.type) or cells.type in (pa.string(), pa.large_string())
        cells = (cells if quick else as_text(cells, decimal)).dictionary_encode()
    elif len(cells.dictionary) > len(cells):  # shared by many batches, and mostly unused in each
        return distinct(cells.dictionary_decode(), decimal)
    texts = as_text(cells.dictionary, decimal)
    if not cells.indices.null_count:
        return texts, to_numpy(cells.indices)
    places = to_numpy(cells.indices.cast(pa.int32()), len(texts))
    return pa.concat_arrays([texts, from_texts([""])]), places


def identifiers(cells: pa.Array) -> pa.Array:
    """Who each row belongs to, as text that is the same from every format: 7, 7.0 and " 7".

    It is empty where a cell names nobody. Taken for a name, NA would make many people one.
    """
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_fixed_size_binary(cells.type):
        return from_texts([(raw or b"").hex() for raw in cells.to_pylist()])
    if cells.type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        cells = from_texts([_bytes_text(raw or b"") for raw in cells.to_pylist()])
    texts = as_text(cells)
    if pa.types.is_integer(cells.type):
        return texts
    if (nobody := matches(texts, _NOBODY)).any():
        texts = pc.if_else(from_numpy(nobody), text_scalar(""), texts)
    if holds_byte(texts, b"+") and (short := from_numpy(matches(texts, _EXPONENT))).true_count:
        spelled = [f"{Decimal(text):f}" for text in texts.filter(short).to_pylist()]
        texts = pc.replace_with_mask(texts, short, from_texts(spelled))
    if holds_byte(texts, b"."):
        return pc.replace_substring_regex(texts, r"^(-?\d+)\.0+$", r"\1")
    return texts


def one_key(parts: Sequence[pa.Array]) -> pa.Array:
    """The identifiers of several columns as one. Their lengths keep unlike keys apart."""
    if len(parts) == 1:
        return parts[0]
    texts = [part.cast(pa.string()) for part in parts]
    lengths = [pc.binary_length(text).cast(pa.string()) for text in texts]
    return pc.binary_join_element_wise(*lengths, *texts, text_scalar(" "))


def _bytes_text(raw: bytes) -> str:
    """Some writers store text as bytes. Other bytes are spelled as no such text can be."""
    text = raw.decode(errors="surrogateescape")
    return text if text.isprintable() else "\x01" + raw.hex()


def is_blank(texts: pa.Array) -> NDArray[np.bool_]:
    """Which texts are null, empty or all space."""
    blank: NDArray[np.bool_] = is_empty(texts) | to_numpy(pc.utf8_is_space(texts))
    return blank


def is_empty(texts: pa.Array) -> NDArray[np.bool_]:
    return ~to_numpy(pc.binary_length(texts)).astype(bool)


def wall_clock(moments: pa.Array) -> pa.Array:
    """Timestamps as the clocks of their own time zone showed them."""
    return pc.local_timestamp(moments) if moments.type.tz else moments


def folded(text: str) -> str:
    """What is left of a text when case, kinds of space and ways to encode an accent are ignored."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(FULL_WIDTH))
        # Turkish pairs its dotted and dotless letters the other way round.
        text = text.strip(_PADDING).replace("\u0130", "i").replace("\u0131", "i")
    return " ".join(text.casefold().split())


def _float_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    values = to_numpy(cells, np.nan)
    whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    integers = from_numpy(np.where(whole, values, 0).astype(np.int64), ~whole)
    others = from_numpy(values, whole | np.isnan(values))
    return pc.coalesce(integers.cast(pa.string()), others.cast(pa.string()))


def _duration_text(cells: pa.Array) -> pa.Array:
    """As pandas writes and reads them: whole days, which may be negative, and a time to add."""
    amounts = to_numpy(cells.view(pa.int64()).fill_null(from_numpy(np.zeros(1, np.int64))[0]))
    in_a_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[cells.type.unit]
    days, rest = np.divmod(amounts, DAY * in_a_second)
    clocks = as_text(from_numpy(rest * (10**9 // in_a_second)).view(pa.time64("ns")))
    counts = from_numpy(days, to_numpy(cells.is_null())).cast(pa.string())
    between = from_texts([" days ", " days +"]).take(from_numpy((days < 0).astype(np.int8)))
    return pc.binary_join_element_wise(counts, clocks, between)


def _extension_text(cells: pa.Array) -> pa.Array:
    if cells.type.extension_name == "arrow.uuid":
        return from_texts([str(value or "") for value in cells.to_pylist()])
    return as_text(cells.storage)
