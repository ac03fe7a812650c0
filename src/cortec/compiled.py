"""Compiling an inner loop with Numba. Importing this module costs a fifth of a second."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.runtime import rtsys

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_KNOWN_NUMBA = (0, 68)  # `_load_quickly` rests on the inner workings of this version


def compiled(loop: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    try:
        fast = numba.njit(cache=True, nogil=True, error_model="numpy")(loop)
        if numba.version_info.short == _KNOWN_NUMBA:
            _load_quickly(fast._cache)
    except RuntimeError:  # a read-only installation and no home folder: nowhere to keep the code
        fast = numba.njit(nogil=True, error_model="numpy")(loop)
    return cast("Callable[_Arguments, _Result]", fast)


def _load_quickly(cache: Any) -> None:
    """Load cached machine code without first setting up the whole compiler, as Numba would.

    That setup imports SciPy and takes a quarter of a second. The code needs only Numba's memory
    allocator. If it is not in the cache, compiling it sets up the rest. A loop that calls
    NumPy's mathematics, such as `np.cumsum`, still has SciPy imported, so ours avoid that.
    """

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, context)

    cache.load_overload = load
