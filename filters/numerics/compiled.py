"""How kernels are compiled and where the machine code is kept.

numba's own cache misses an edit to a callee in another file, and refuses a read-only folder. So a
kernel's files are named by a hash of all the source that its module imports, and are read where
they lie.
"""

import hashlib
import os
import pickle
import re
import sys
from functools import cache
from pathlib import Path
from typing import cast

import numba
from numba.core.registry import cpu_target

from sohmm.filters.numerics.linking import Function, Pipeline, make_callable
from sohmm.filters.numerics.structs import direct

_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from sohmm\.filters([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


@cache
def _imports(path: Path) -> set[Path]:
    found = set()
    for module, names in _IMPORT.findall(path.read_text("utf-8")):
        place = _ROOT.joinpath(*module.split("."))
        found |= {place.with_suffix(".py"), *(place / f"{n}.py" for n in re.findall(r"\w+", names))}
    return {path for path in found if path.is_file()}


@cache
def source_digest(*paths: Path) -> str:
    """A hash of these files and of every file of the package that they lead to."""
    seen, pending = set(), list(paths)
    while pending:
        if (path := pending.pop()) not in seen:
            seen.add(path)
            pending += _imports(path)
    return _digest(*(path.read_bytes() for path in sorted(seen)))


# The last names the processor that is compiled for, which in an image is not the builder's own.
_MACHINE = (sys.version, numba.__version__, cpu_target.target_context.codegen().magic_tuple())
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
_CACHE = Path(os.environ.get("SOHMM_CACHE_DIR") or _USER_CACHE / "sohmm")
CACHE_FOLDER = _CACHE / _digest(repr(_MACHINE).encode())


class Locator:
    """Tells numba where a kernel's files are. Their names change with the source."""

    def __init__(self, file: str) -> None:
        self._digest = source_digest(Path(file))

    @classmethod
    def from_function(cls, _function: object, file: str) -> "Locator":
        return cls(file)

    def get_cache_path(self) -> str:
        return str(CACHE_FOLDER)

    def ensure_cache_path(self) -> None:
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return self._digest


def _marker() -> Path:
    return CACHE_FOLDER / f"complete-{source_digest(_ROOT / 'warm_up.py')}"


def is_cached() -> bool:
    """Whether an earlier start on this kind of machine has left every kernel compiled."""
    return os.access(_marker(), os.R_OK)


def mark_cached() -> None:
    if not is_cached() and _is_writable():
        _marker().touch()


def _is_writable() -> bool:
    try:
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(CACHE_FOLDER, os.W_OK)


@cache
def _may_cache() -> bool:
    """Clear away files that were cut short, as by a power cut, so that they are compiled again."""
    try:
        for path in CACHE_FOLDER.glob("*.nb[ic]"):
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - 1, 0))
                is_whole = file.read() == pickle.STOP
            if not is_whole:
                path.unlink()
                _marker().unlink(missing_ok=True)
    except OSError:
        return False
    return _is_writable() or is_cached()


def _may_keep(function: Function) -> bool:
    """A read-only cache may lack a kernel of the batch tools, and numba would fail to add it."""
    files = f"*.{function.__name__}-{source_digest(Path(function.__code__.co_filename))}.*"
    return _may_cache() and (_is_writable() or any(CACHE_FOLDER.glob(files)))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and may not allocate.

    In return no reference is counted, which would cost a step of the filter more than its work.
    """
    return _compile(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    """As `kernel`, for a function that makes arrays."""
    return _compile(function)


def _compile(function: Function, **options: bool) -> Function:
    previous = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
    try:
        options |= {"nogil": True, "cache": _may_keep(function), "no_cfunc_wrapper": True}
        dispatcher = numba.njit(**options, error_model="numpy", pipeline_class=Pipeline)(function)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = previous
    return cast(Function, direct(dispatcher))


def inner(function: Function) -> Function:
    """Compile a function into the kernels that call it; from Python it runs uncompiled."""
    return make_callable(function)


def allocating(function: Function) -> Function:
    """As `inner`, for a function that makes arrays, which only an allocating kernel may call."""
    return make_callable(function, allocates=True)


def inlined(function: Function) -> Function:
    """As `inner`, for a step of a hot loop that must not pay for a call."""
    return make_callable(function, is_inlined=True)


def loose(function: Function) -> Function:
    """As `inlined`, for arithmetic that may be reordered or fused to suit the processor."""
    return make_callable(function, is_inlined=True, is_loose=True)
