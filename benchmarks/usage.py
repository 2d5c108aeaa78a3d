"""What a server has used, with its batch processes. On Linux."""

import os
import re
from pathlib import Path

from tests.service.running import Server


def cpu_seconds(server: Server) -> float:
    """To the nanosecond, but of living threads only, which is all of them once it is ready."""

    def of(pid: int | str) -> float:
        return sum(
            int((task / "schedstat").read_text().split()[0]) / 1e9
            + sum(map(of, (task / "children").read_text().split()))
            for task in Path(f"/proc/{pid}/task").iterdir()
        )

    return of(server.process.pid)


def cpu_seconds_since_start(server: Server) -> float:
    """Of the server's own process, with the threads that have ended."""
    ticks = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def bytes_written(server: Server) -> int:
    return _figure(server, "io", "write_bytes")


def megabytes(server: Server, name: str = "VmHWM") -> int:
    """The peak, unless another line of the process' status is named."""
    return _figure(server, "status", name) * 1024 // 10**6


def _figure(server: Server, file: str, name: str) -> int:
    text = Path(f"/proc/{server.process.pid}/{file}").read_text()
    return int(re.search(rf"^{name}:\s*(\d+)", text, re.MULTILINE)[1])
