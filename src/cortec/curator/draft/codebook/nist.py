"""The JSON data dictionaries that NIST publishes with its synthetic-data challenges."""

from decimal import Decimal
from typing import Any

from cortec.curator.draft.codebook.book import Variable, as_text, point


def nist(name: str, entry: dict[str, Any]) -> Variable:
    """NIST's `values` hold codes with labels, and for a number `min`, `max` and `step_size`."""
    codes = {code.strip(): label for code, label in (entry.get("values") or {}).items()}
    given = [codes.pop(key, None) for key in ("min", "max", "step_size")]
    low, high, step = (point("real", number) for number in given)
    kind, keys = "real" if float in map(type, given) else "integer", dict[str, Any]()
    if step and low is not None:
        exact = Decimal(as_text(step))
        keys = {"decimals": max(-int(exact.as_tuple().exponent), 0)} if kind == "real" else {}
        if exact.scaleb(keys.get("decimals", 0)) > 1 and not Decimal(as_text(low)) % exact:
            keys["step"] = step if step % 1 else int(step)
    return Variable(
        name,
        "category" if low is None and high is None else kind,
        as_text(entry.get("description")),
        {code: as_text(label) for code, label in codes.items()},
        low,
        high,
        nullable=False,
        keys=keys,
    )
