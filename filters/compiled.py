"""How kernels are compiled and where the machine code is kept.

numba's own cache misses an edit to a callee in another file, and refuses a read-only folder. So
the folder is named by a hash of every file that holds compiled code, and is read where it lies.
Importing this module also wraps one private step of numba's linker, for our own functions alone.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import CPUCodeLibrary
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fastmath but the assumption that NaN and infinity never occur.
_OPTIONS = {"fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"}, "error_model": "numpy"}


def _source_digest() -> str:
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"filters.compiled import" in source or path.name == "limits.py":
            digest.update(source)
    return digest.hexdigest()[:16]


_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
CACHE_FOLDER = Path(os.environ.get("SOHMM_CACHE_DIR") or _USER_CACHE / "sohmm") / _source_digest()
_COMPLETE = CACHE_FOLDER / "complete"


class Locator:
    """Tells numba that every kernel lives in CACHE_FOLDER and never goes stale."""

    @classmethod
    def from_function(cls, _function: object, _file: str) -> "Locator":
        return cls()

    def get_cache_path(self) -> str:
        return str(CACHE_FOLDER)

    def ensure_cache_path(self) -> None:
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return "kernel"


def is_cached() -> bool:
    """Whether an earlier start has left every kernel compiled."""
    return os.access(_COMPLETE, os.R_OK)


def mark_cached() -> None:
    if not is_cached() and _is_writable():
        _COMPLETE.touch()


def _is_writable() -> bool:
    try:
        Locator().ensure_cache_path()
    except OSError:
        return False
    return os.access(CACHE_FOLDER, os.W_OK)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and may not allocate.

    In return no reference is counted, which would cost a step of the filter more than its work.
    """
    return _compile(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    """As `kernel`, for a function that makes arrays and takes only a few."""
    return _compile(function)


def _compile(function: Function, **options: bool) -> Function:
    previous = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
    try:
        options |= {"nogil": True, "cache": is_cached() or _is_writable(), "no_cfunc_wrapper": True}
        return cast(Function, numba.njit(**options, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = previous


def _optimise_privately(
    library: Any, optimise: Any = CPUCodeLibrary._optimize_final_module
) -> None:
    """Make each kernel call its own copy of an inner function.

    Otherwise it binds to whichever copy was loaded first. Copies round differently, so the process
    that compiled would not agree, bit for bit, with one that read the cache.
    """
    for function in library._final_module.functions if library._object_caching_enabled else ():
        if function.linkage.name == "linkonce_odr" and "sohmm" in function.name:
            function.linkage = "internal"
    optimise(library)


CPUCodeLibrary._optimize_final_module = _optimise_privately


def inner(function: Function) -> Function:
    """Compile a function into the kernels that call it; from Python it runs uncompiled."""
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """As `inner`, for a step of a hot loop that must not pay for a call."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))
