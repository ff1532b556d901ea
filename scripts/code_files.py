"""Write DATA/files.train.jsonl and DATA/files.test.jsonl: Python's standard library, a file a text.

Every thirteenth file is held out whole.
"""

import argparse
import json
import sysconfig
import zlib
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    library = Path(sysconfig.get_path("stdlib"))
    modules = [path for path in library.rglob("*.py") if "site-packages" not in path.parts]
    # The order is shuffled, so that the first megabytes stand for the whole.
    modules.sort(key=lambda path: (zlib.crc32(path.name.encode()), path))
    rows: dict[str, list[str]] = {"train": [], "test": []}
    for number, path in enumerate(modules):
        if text := path.read_text("utf-8", errors="ignore"):
            rows["test" if number % 13 == 5 else "train"].append(json.dumps({"text": text}) + "\n")
    for split, lines in rows.items():
        (data / f"files.{split}.jsonl").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
