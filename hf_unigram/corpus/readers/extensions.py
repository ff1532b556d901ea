"""What a file's name says about its content. All names are in lower case."""


def _extensions(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


RECORDS = {
    **{f".{name}": name for name in ("jsonl", "json", "csv", "tsv", "parquet", "arrow")},
    ".ndjson": "jsonl",
    ".tab": "tsv",
    ".pq": "parquet",
    ".feather": "arrow",
    ".ipc": "arrow",
    **dict.fromkeys((".fasta", ".faa", ".fna"), "fasta"),  # .fa is also the code for Persian
    **dict.fromkeys((".smi", ".smiles"), "smi"),
}
MARKUP = _extensions("html htm xhtml xml rtf ipynb")
CONTAINERS = _extensions("zip tar 7z pdf doc docx xls xlsx epub")
# Binary files that are never a shard of a corpus, so that any folder can be read without them.
ASSETS = _extensions(
    "png jpg jpeg gif webp ico bmp tif tiff mp3 wav flac ogg mp4 mov webm ttf otf woff woff2 "
    "pyc pyo pyd so dll dylib exe o a class jar whl wasm npy npz pt pth safetensors onnx gguf"
)
SOURCE = _extensions(
    "py pyi pyx pxd js mjs cjs jsx ts tsx mts cts vue svelte css scss sass less c h cc cpp cxx hh "
    "hpp hxx cu cuh m mm rs go zig java kt kts scala groovy gradle clj swift dart rb php pm lua r "
    "jl hs mli ex exs erl lisp scm rkt nim sh bash zsh fish ps1 bat sql proto cmake tf sol f90 asm "
    "csproj fsproj sln"
)
SOURCE_NAMES = frozenset({"makefile", "dockerfile", "cmakelists.txt", "gemfile", "rakefile"})
# These come with source code, but do not prove that a folder is a repository. The last five are
# also languages' codes: europarl.cs is Czech, and must stay in step with europarl.en.
BESIDE_SOURCE = MARKUP | _extensions("md rst yaml yml toml ini cfg lock map svg cs pl ml el sv")
MANIFESTS = (
    *("__init__.py", "pyproject.toml", "setup.py", "package.json", "cargo.toml", "go.mod"),
    *("pom.xml", "build.gradle*", "cmakelists.txt", "configure.ac", "meson.build", "gemfile"),
    *("composer.json", "package.swift", "pubspec.yaml", "mix.exs", "dune-project", "makefile.pl"),
    *("*.sln", "*.csproj", "*.cabal"),
)
