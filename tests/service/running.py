"""A real `sohmm serve` in a child process, for tests and benchmarks."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

SOHMM = [sys.executable, "-m", "sohmm.service.cli"]
_COMPILE_SECONDS = 900  # a first start on a busy machine


def clean_environment(**variables):
    """The caller's own SOHMM_ settings must not reach the child; its kernels may."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("SOHMM_") or name == "SOHMM_CACHE_DIR"
    }
    return kept | {name: str(value) for name, value in variables.items() if value is not None}


class Server:
    """Keyword arguments are environment variables. A restart keeps the port."""

    def __init__(self, database, token=None, *, prefix=(), **variables):
        self.database = str(database)
        self.token = token
        self.port = 0
        self._prefix = list(prefix)
        self._variables = variables

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def output(self):
        return self._log.read_text()

    def launch(self, arguments, log):
        return subprocess.Popen(
            [*self._prefix, *SOHMM, *arguments],
            env=clean_environment(SOHMM_TOKEN=self.token, **self._variables),
            stdout=log,
            stderr=subprocess.STDOUT,
        )

    def start(self):
        with self._log.open("w") as log:
            arguments = ["serve", f"--port={self.port}", "--database", self.database]
            self.process = self.launch(arguments, log)
        try:
            self.port = int(
                self._await(lambda: re.search(r"Serving on .*:(\d+)\n", self.output))[1]
            )
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
            self.http = httpx.Client(
                base_url=self.url, headers=headers, timeout=120, verify=False, trust_env=False
            )
            self._await(self._is_ready)
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise

    def stop(self):
        """Send SIGTERM and return the exit status."""
        self.process.terminate()
        return self._finish()

    def kill(self):
        self.process.kill()
        self._finish()

    def _finish(self):
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
            self.http.close()

    def _is_ready(self):
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def _await(self, condition):
        deadline = time.monotonic() + _COMPILE_SECONDS
        while not (found := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{self.output}")
            time.sleep(0.02)
        return found


class ColdServer(Server):
    """On its first start, from the moment that it listens."""

    def __init__(self, database, kernels, **variables):
        super().__init__(database, SOHMM_CACHE_DIR=kernels, **variables)

    def _is_ready(self):
        return True
