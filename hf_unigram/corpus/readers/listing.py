"""Walking a folder or a glob, on this machine or through fsspec."""

import fnmatch
import json
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.readers.storage import Mount, blamed_on, is_url

Kind = Literal["file", "folder", "broken link", "special file"]
Rests = frozenset[tuple[str, ...]]  # what a path has yet to match, for each way through a glob
_LOCAL_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}


class Entry(NamedTuple):
    file: File
    kind: Kind
    size: int
    relative: str = ""  # its path from where the walk began


class _LocalTree:
    def entry(self, path: str) -> Entry | None:
        try:
            status = os.stat(path or ".")
        except PermissionError:
            raise
        except OSError:
            return Entry(File(path), "broken link", 0) if os.path.islink(path) else None
        kind = _LOCAL_KINDS.get(stat.S_IFMT(status.st_mode), "special file")
        return Entry(File(path), kind, status.st_size)

    def children(self, folder: File) -> dict[str, Entry]:
        names = os.listdir(folder.location or ".")
        found = {name: self.entry(os.path.join(folder.location, name)) for name in names}
        return {name: entry for name, entry in found.items() if entry}


class _RemoteTree:
    def __init__(self, mount: Mount) -> None:
        self._mount = mount

    def entry(self, path: str) -> Entry | None:
        try:
            return self._describe(path, self._mount.system.info(path))
        except FileNotFoundError:
            return None

    def children(self, folder: File) -> dict[str, Entry]:
        own = folder.place[1] if folder.place else ""
        listed = {
            info["name"].rstrip("/"): info for info in self._mount.system.ls(own, detail=True)
        }
        listed.pop(own, None)  # an object store may list the folder's own marker
        return {
            path.rpartition("/")[2]: self._describe(path, info) for path, info in listed.items()
        }

    def _describe(self, path: str, info: dict[str, Any]) -> Entry:
        file = File(self._mount.locate(path), place=(self._mount, path))
        return Entry(file, "folder" if info["type"] == "directory" else "file", info["size"] or 0)


def list_entries(pattern: str, options: ReadOptions) -> list[Entry]:
    """All that is in a folder or matches a glob, but for hidden and excluded entries.

    A pattern that names one file gives that file, with no relative path.
    """
    with blamed_on(str(File(pattern)), pattern):
        mount = Mount(pattern) if is_url(pattern) else None
        tree = _RemoteTree(mount) if mount else _LocalTree()
        path = mount.root if mount else pattern.replace(os.sep, "/")
        glob: tuple[str, ...] = ()
        start = tree.entry(path)
        if start is None and (wildcard := re.search(r"[^/]*[*?[]", path)):
            glob = tuple(filter(None, path[wildcard.start() :].split("/")))
            fixed = path[: wildcard.start()]
            start = tree.entry(fixed.rstrip("/") if mount else fixed)
    if start is None or start.kind != "folder":
        return [start] if start and not glob else []
    entries = _Walk(tree, options, pattern).below(start, glob)
    return sorted(entries, key=lambda entry: entry.relative)


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Whether a relative path matches any of the globs, by the rules of .gitignore."""
    if not globs:
        return lambda _: False
    import pathspec

    try:
        spec = pathspec.GitIgnoreSpec.from_lines(glob.removeprefix("./") for glob in globs)
    except (ValueError, re.error):
        raise UnigramError(f"not all of {list(globs)} are globs; write them as in *.py") from None
    return spec.match_file


class _Walk:
    def __init__(self, tree: _LocalTree | _RemoteTree, options: ReadOptions, pattern: str) -> None:
        self._tree, self._split, self._pattern = tree, options.split, pattern
        self._excluded = matcher(options.exclude)
        self._entered: set[tuple[str, Rests]] = set()

    def below(self, start: Entry, glob: tuple[str, ...]) -> Iterator[Entry]:
        pending = deque([(start, _skipping_stars({glob}))])
        while pending:
            for entry, rests in self._children(*pending.popleft()):
                if entry.kind != "folder":
                    if () in rests:
                        yield entry
                elif os.path.islink(entry.file.location):
                    pending.append((entry, rests))  # last, so that a folder keeps its own name
                else:
                    pending.appendleft((entry, rests))

    def _children(self, folder: Entry, rests: Rests) -> Iterator[tuple[Entry, Rests]]:
        if folder.relative and not self._is_new(folder.file, rests):
            return
        with blamed_on(str(folder.file), self._pattern):
            children = self._tree.children(folder.file)
        if () in rests:
            children = _saved_dataset(children, self._split) or children
        for name, child in sorted(children.items()):
            inner, relative = _advance(rests, name), f"{folder.relative}/{name}".lstrip("/")
            if inner and not self._excluded(relative + "/" * (child.kind == "folder")):
                yield child._replace(relative=relative), inner

    def _is_new(self, folder: File, rests: Rests) -> bool:
        """A link may lead to a folder that is read already, or up to one that holds the link."""
        if folder.remote:
            return True
        real = Path(folder.location).resolve()
        above = Path(folder.location).absolute().parent.resolve()
        if (str(real), rests) in self._entered or above.is_relative_to(real):
            return False
        self._entered.add((str(real), rests))
        return True


def _advance(rests: Rests, name: str) -> Rests:
    """Go one name down. Below a match all matches, and only a dot matches a hidden name."""
    following = set()
    for rest in rests:
        part = rest[0] if rest else "**"
        if fnmatch.fnmatchcase(name, part) and (name[0] != "." or part[0] == "."):
            following.add(rest if part == "**" else rest[1:])
    return _skipping_stars(following)


def _skipping_stars(rests: set[tuple[str, ...]]) -> Rests:
    """`**` also matches no folder at all."""
    skipped = {rest[1:] for rest in rests if rest[:1] == ("**",)}
    return frozenset(rests | _skipping_stars(skipped) if skipped else rests)


def _saved_dataset(children: dict[str, Entry], split: str) -> dict[str, Entry] | None:
    """The entries that hold the data, if `save_to_disk` wrote this folder."""
    if index := children.get("dataset_dict.json"):
        with index.file.open() as stream:
            check_split(split, json.load(stream)["splits"])
            return _listed(children, [split])
    if "dataset_info.json" in children and (index := children.get("state.json")):
        with index.file.open() as stream:
            return _listed(
                children, [file["filename"] for file in json.load(stream)["_data_files"]]
            )
    return None


def _listed(children: dict[str, Entry], names: list[str]) -> dict[str, Entry]:
    for name in sorted(set(names) - children.keys()):
        raise UnigramError(f"it lists {name}, which is missing; fetch the dataset again")
    return {name: children[name] for name in names}


def check_split(split: str, splits: Iterable[str]) -> None:
    if split not in splits:
        raise UnigramError(f"there is no split {split!r}; pass --split with {', '.join(splits)}")
