"""Run us and the peers side by side, and write the rows into docs/benchmarks.md.

DATA holds NAME.train.txt and NAME.test.txt for each corpus; docs/benchmarks.md describes them.
Only the rows measured are replaced, so one corpus or peer can be run at a time. Rows of a table
that the page leaves out are only printed.
"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from suites.bench import SIZES, Bench
from suites.tables import write_row

SUITES = ["overview", "fastest_bpe", "training", "startup", "scale", "quality", "encoding"]
SUITES += ["adapter", "chat", "pipelines", "phrases", "phrase_speed", "language_model"]
SUITES += ["editing", "new_rows", "trimmed_encoder", "formats", "interfaces"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--corpus", nargs="+", help=f"by default {', '.join(SIZES)}")
    parser.add_argument("--peer", nargs="+", help="by default, all")
    parser.add_argument(
        "--size", nargs="+", type=int, help="for the phrase suites; by default, all"
    )
    parser.add_argument("--cap", type=float, default=600, help="seconds that a peer may train")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, help="keep trained tokenizers here, for reuse")
    parser.add_argument("--peer-python", help="a Python that has tokenizers 1.0 and tokie")
    parser.add_argument(
        "--page", type=Path, default=Path(__file__).parent.parent / "docs/benchmarks.md"
    )
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        bench = Bench(
            given.data,
            work,
            given.threads,
            given.cap,
            given.corpus,
            given.peer,
            given.peer_python,
            given.size,
        )
        for suite in given.suite:
            for row in import_module(f"suites.{suite}").run(bench):
                print(row.table, *row.key.values(), row.values, flush=True)
                write_row(given.page, row)


if __name__ == "__main__":
    main()
