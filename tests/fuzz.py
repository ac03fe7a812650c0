"""Small random damage to a valid document."""

import copy

from hypothesis import strategies as st

_JUNK = st.sampled_from(
    [
        *(None, True, "", " ", "x", "\ud800", "everyone", "2020-01-01", [], [[]], {}, [{}]),
        *(0, 1, -1, 2, 7, 2**63 - 1, -(2**63), 10**400, 0.5, 1e-320, 1e308, float("nan")),
    ]
)


def _places(node):
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        # A long list of counts would crowd out every other place.
        if isinstance(key, str) or key < 3 or isinstance(child, dict):
            yield node, key
            if isinstance(child, dict | list):
                yield from _places(child)


@st.composite
def mutations(draw, valid):
    document = copy.deepcopy(valid)
    for _ in range(draw(st.integers(1, 2))):
        places = list(_places(document))
        rng = draw(st.randoms(use_true_random=True))
        node, key = rng.choice(places)
        change = draw(st.sampled_from(["junk", "borrow", "delete", "repeat"]))
        if change == "delete":
            del node[key]
        elif change == "repeat" and isinstance(node, list):
            node.append(copy.deepcopy(node[key]))
        elif change == "borrow":
            other, at = rng.choice([place for place in places if place[1] == key])
            node[key] = copy.deepcopy(other[at])
        else:
            node[key] = copy.deepcopy(draw(_JUNK))
    return document
