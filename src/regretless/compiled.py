"""Compilation with Numba, behind a disk cache that notices any change to what it compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, overload
from uuid import uuid4

import numba
from numba.extending import is_jitted

from regretless.fingerprint import Fingerprint, is_ours, module_digest


def frozen_values(function: Any) -> str | None:
    """For a user's function, a digest of the values that compiling it now would freeze."""
    return None if is_ours(function.__module__) else Fingerprint(function).digest


def cached(compiler: Callable[..., Any], function: Any, **options: Any) -> Any:
    """Apply a Numba decorator, with caching for our own code where there is a folder for it.

    Numba freezes callees and constants, and watches only the function's own file. A user's code
    can take them from anywhere, so it is compiled anew in each process.
    """
    options = {"error_model": "numpy", **options}
    if not is_ours(function.__module__):
        return compiler(**options)(function)
    # Numba names the cache file after the function, so a new digest is a new entry.
    function.__qualname__ += f"_{module_digest(function.__module__)}"
    try:
        compiled = compiler(cache=True, **options)(function)
    except RuntimeError:  # neither the package nor the home folder can be written to
        return compiler(**options)(function)
    # Numba numbers a function's signatures, so two processes that compile different ones at once
    # would write the same file, and one signature would later load the other's code.
    if is_jitted(compiled):
        files = vars(compiled)["_cache"]._cache_file
        files._data_name = lambda _: f"{function.__name__}.{uuid4().hex}.nbc"
    return compiled


@overload
def jit(function: Callable[..., Any], /) -> Any: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, cached and without the interpreter lock. Use it bare or with options."""
    options = {"nogil": True, "no_cfunc_wrapper": True, **options}
    decorate: Callable[..., Any] = partial(cached, numba.njit, **options)
    return decorate if function is None else decorate(function)
