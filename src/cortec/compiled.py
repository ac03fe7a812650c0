"""Compiling an inner loop. Importing this module costs half a second."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def compiled(loop: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    try:
        fast = numba.njit(cache=True, nogil=True)(loop)
    except RuntimeError:  # a read-only installation and no home folder: nowhere to keep the code
        fast = numba.njit(nogil=True)(loop)
    return cast("Callable[_Arguments, _Result]", fast)
