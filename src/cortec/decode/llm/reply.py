"""Reading rows out of a reply. A server may ignore the format, so nothing in it is trusted."""

import json
import re
from collections.abc import Iterator

from cortec.decode.llm.vocabulary import Vocabulary, folded
from cortec.decode.pool.rejection import Rejection

Row = tuple[int, ...]
"""One bin for each column."""

# This matches a JSON object with no other inside it, whole or cut off by the end of the reply.
# Searching for these, rather than parsing the reply, skips code fences and chatter, and keeps the
# rows before a cut. No part of the pattern backtracks, so the search takes linear time.
_FLAT_OBJECT = re.compile(r'\{(?:[^{}"\\]++|"(?:[^"\\\n]++|\\.)*+(?:"|\\?\Z))*+(?:(\})|\Z)')
# A </think> inside a row is only a value, so this matches rows too, in order to skip them.
_END_OF_THOUGHT = re.compile(rf"{_FLAT_OBJECT.pattern}|(?P<mark></think>)")


def rows_in(text: str, vocabulary: Vocabulary) -> Iterator[Row | Rejection]:
    names = [folded(term.name) for term in vocabulary.terms]
    for found in _FLAT_OBJECT.finditer(answer_in(text)):
        if '"' not in found[0]:
            continue
        if not found[1]:
            yield Rejection.CUT
            continue
        try:
            # Numbers stay text, as cells do: a category may be spelled 2 or 2.50.
            pairs = json.loads(found[0], object_pairs_hook=list, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            yield Rejection.MALFORMED
            continue
        cells = {folded(key): value for key, value in pairs}
        if cells.keys().isdisjoint(names):
            continue
        if len(cells) < len(pairs) or not all(name in cells for name in names):
            yield Rejection.MALFORMED
            continue
        bins = [t.bin_of(cells[name]) for name, t in zip(names, vocabulary.terms, strict=True)]
        row = tuple(bin_ for bin_ in bins if bin_ is not None)
        yield row if len(row) == len(bins) else Rejection.OUTSIDE


def answer_in(text: str) -> str:
    """A reply without the model's reasoning, which may hold drafts of rows.

    Some chat templates put <think> in the prompt, so a reply may have only the closing mark.
    """
    for found in _END_OF_THOUGHT.finditer(text):
        if found["mark"]:
            return text[found.end() :].strip()
    return "" if text.lstrip().startswith("<think>") else text.strip()
