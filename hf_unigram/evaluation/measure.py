"""A command's wall time and peak memory.

A child's peak starts from its parent's size, so this small module runs in between.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_megabytes: float  # 0 where the system does not tell
    failure: str = ""


def measure(command: list[str], threads: int, time_limit: float | None = None) -> Measured:
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads), "TOKENIZERS_PARALLELISM": "true"}
    launcher = [sys.executable, "-m", __name__, json.dumps([command, time_limit])]
    report = subprocess.run(launcher, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return Measured(**json.loads(report))


def _run(command: list[str], time_limit: float | None) -> Measured:
    start, failure = time.perf_counter(), ""
    try:
        run = subprocess.run(command, capture_output=True, timeout=time_limit, check=False)
        if run.returncode:
            lines = run.stderr.decode(errors="replace").strip().splitlines()
            failure = lines[-1] if lines else f"exit status {run.returncode}"
    except subprocess.TimeoutExpired:
        failure = f"stopped after {time_limit:g} s"
    return Measured(time.perf_counter() - start, _peak_of_children() / 1e6, failure)


def _peak_of_children() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


if __name__ == "__main__":
    print(json.dumps(asdict(_run(*json.loads(sys.argv[1])))))
