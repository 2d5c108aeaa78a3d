"""Markdown tables, and the machine that their figures come from."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Each row appears as soon as it has been measured."""
    print(f"\n### {title}\n")
    _print_row(header)
    _print_row(["---", *["---:"] * (len(header) - 1)])
    for row in rows:
        _print_row(row)


def _print_row(cells: Sequence[str]) -> None:
    print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)


def figure(number: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{number:.3g}'):,.10g}"


def megabytes(maxrss: float) -> float:
    """From a peak as getrusage gives it: in bytes on macOS, and elsewhere in KiB."""
    return maxrss * (1 if platform.system() == "Darwin" else 1024) / 10**6


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.machine()
    return f"{processor}, {len(usable_cores())} cores, {platform.system()}"


def usable_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def versions(*packages: str) -> str:
    named = (f"{package} {version(package)}" for package in packages)
    return ", ".join([f"Python {platform.python_version()}", *named])
