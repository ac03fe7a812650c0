"""Which cells of a public column count as missing."""

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.frequencies import Frequencies
from cortec.curator.kinds import MAX_LENGTH
from cortec.errors import quoted
from cortec.progress import log
from cortec.tables.read.header import listed

FEW_ROWS = 20  # below this, values that never repeat say nothing about a column
REPEATS = 5  # a value held by so many rows is no accident

_MOST_WORDS = 20  # so many different words among numbers may still be spellings of missing


def few_words(filled: Frequencies, unread: NDArray[np.bool_]) -> bool:
    """Whether the texts that could not be read are few enough to be spellings of missing."""
    words = int(unread.sum())
    if words > _MOST_WORDS or (words and len(unread) <= 10 + 10 * words):
        return False
    texts = filled.where(unread).texts.to_pylist()
    # Many words with digits in them are codes, such as V57 among diagnoses.
    coded = sum(any(map(str.isdigit, text)) for text in texts)
    return coded <= 3 and all(len(text) <= MAX_LENGTH for text in texts)


def words_note(name: str, words: list[str], kind: str) -> str:
    if not words:
        return ""
    log.warning(f"Column {quoted(name)} holds {kind}, so {listed(words)} will count as missing.")
    return f"Check `missing`: it takes every cell that is not one of the {kind}.\n"


def gap_keys(seen: Frequencies, spellings: tuple[str, ...]) -> dict[str, object]:
    """The `nullable` and `missing` keys for the spellings that occur."""
    found = seen.where(seen.spelled(spellings)).texts.to_pylist()
    missing = sorted(text for text in found if text.lower() not in ("", "nan"))
    return {"nullable": bool(found), "missing": missing}
