"""Check what pyproject.toml promises. This needs `uv` on the PATH, and leaves PyTorch out.

lowest [PYTEST_ARGUMENTS]   run the tests with every dependency at its lower bound
wheels                      find wheels of every dependency for each system and Python
demo [PYTHON...]            install a wheel and a git URL elsewhere, and run the demo
"""

import argparse
import os
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYPROJECT = ROOT / "pyproject.toml"
PYTHONS = [
    classifier.rpartition(" ")[2]
    for classifier in tomllib.loads(PYPROJECT.read_text("utf-8"))["project"]["classifiers"]
    if classifier.startswith("Programming Language :: Python :: 3.")
]
SYSTEMS = {
    "x86_64-manylinux_2_28": PYTHONS,
    "aarch64-manylinux_2_28": PYTHONS,
    "x86_64-pc-windows-msvc": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    # Numba stopped building for Intel Macs before it supported Python 3.14.
    "x86_64-apple-darwin": PYTHONS[: PYTHONS.index("3.14")],
}


def run(*command: object, cwd: Path = ROOT) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(list(map(str, command)), cwd=cwd, env=environment, check=True)


@contextmanager
def installed(python: str, *requirements: object) -> Iterator[Path]:
    """Yields the folder of programs of a new environment."""
    with tempfile.TemporaryDirectory() as folder:
        run("uv", "venv", "--quiet", "--python", python, folder)
        run("uv", "pip", "install", "--quiet", "--python", folder, *requirements)
        yield Path(folder, "Scripts" if os.name == "nt" else "bin")


def lowest(pytest_arguments: list[str]) -> None:
    with installed(
        PYTHONS[0], "--resolution", "lowest-direct", "--editable", ".[test]"
    ) as programs:
        run("uv", "pip", "freeze", "--python", programs.parent)
        run(programs / "python", "-m", "pytest", *pytest_arguments)


def wheels(_: list[str]) -> None:
    """pip takes the newest releases even if it must compile them, so those must have wheels."""
    for system, pythons in SYSTEMS.items():
        for python in pythons:
            resolve = ["uv", "pip", "compile", "--quiet", "--python-platform", system]
            resolve += ["--python-version", python]
            with tempfile.TemporaryDirectory() as folder:
                newest = Path(folder, "newest.txt")
                run(*resolve, PYPROJECT, "--output-file", newest)
                run(*resolve, newest, "--only-binary", ":all:", "-o", Path(folder, "wheels.txt"))
            print(f"{system}, Python {python}: every dependency has a wheel", flush=True)


def demo(pythons: list[str]) -> None:
    """The git URL gives the last commit, without any later changes."""
    with tempfile.TemporaryDirectory() as folder:
        run("uv", "build", "--quiet", "--out-dir", folder)
        (wheel,) = Path(folder).glob("*.whl")
        for python in pythons or (PYTHONS[0], PYTHONS[-1]):
            for source in (wheel, f"git+{ROOT.as_uri()}"):
                print(f"Python {python}, from {source}", flush=True)
                with installed(python, source) as programs:
                    run(programs / "hf-unigram", "demo", cwd=Path(folder))


def main() -> None:
    checks = {check.__name__: check for check in (lowest, wheels, demo)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    try:
        checks[given.check](given.arguments)
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"Failed: {' '.join(error.cmd)}") from None


if __name__ == "__main__":
    main()
