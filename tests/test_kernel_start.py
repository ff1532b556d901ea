"""A kernel's first call. scripts/stress.py tries the same on many threads at once."""

import os
import subprocess
import sys

KERNEL = """
import sys, threading
import numpy as np
from hf_unigram.base.jit import kernel

@kernel
def total(numbers):
    return numbers[0] + numbers[1]

imported, results = [], []
sys.addaudithook(lambda event, details: event == "import" and imported.append(details[0]))
thread = threading.Thread(target=lambda: results.append(total(np.array([3, 4]))))
thread.start()
thread.join()
print(*results, sum(total.stats.cache_hits.values()), *imported)
"""


def test_a_kernel_imports_nothing_on_its_thread_and_outlives_a_damaged_cache(tmp_path):
    (script := tmp_path / "script.py").write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        return subprocess.check_output([sys.executable, script], env=environment, text=True).split()

    assert run()[:2] == ["7", "0"]
    for pattern, damage in (
        ("*.nbi", lambda content: content[:30]),
        ("*.nbc", lambda content: content.replace(b"total", b"tot4l")),
    ):
        (file,) = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
        assert run()[:2] == ["7", "0"]
    assert run() == ["7", "1"]
