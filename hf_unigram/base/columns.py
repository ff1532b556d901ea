"""Which column holds the text, and the texts in it, for records and tables alike.

A nested column is named by its keys with dots between them, as in `messages.content`. Lists on the
way need no name, and each string in them is a text of its own.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from hf_unigram.base.arrow import is_list_type, is_text_type
from hf_unigram.base.errors import UnigramError, WrongTypeError, is_missing

if TYPE_CHECKING:
    import pyarrow as pa

USUAL_NAMES = ("text", "content", "sentence", "document", "body")
_LABEL = re.compile(r"(^|[\W_])(id|uuid|key|url|path|label|lang|language|date|source|version)$")
_MOST_NAMED = 20  # columns in one message
_SAMPLED = 100  # records, and items of a list
_PATIENCE = 10_000  # records without the column that was asked for

Path = tuple[str, ...]


def fold(name: str) -> str:
    return name.strip().casefold()


def is_label(name: str) -> bool:
    return bool(_LABEL.search(fold(name)))


def choose_column(holds_text: Mapping[str, bool | None], wanted: str | None) -> str:
    """The column `wanted`, in any letter case; or else the obvious one.

    None stands for a nested column of text, which is read only if it is asked for.
    """
    texts = [name for name, is_text in holds_text.items() if is_text is not False]
    choices = ", ".join(map(repr, list(texts or holds_text)[:_MOST_NAMED]))
    if wanted is None:
        obvious = _obvious(texts)
        if len(obvious) == 1 and holds_text[obvious[0]]:
            return obvious[0]
        problem = "it is not clear which column is the text; pass --column with one of"
        raise UnigramError(f"{problem if texts else 'no column holds text, among'} {choices}")
    named = [wanted] if wanted in holds_text else [n for n in holds_text if fold(n) == fold(wanted)]
    if len(named) != 1:
        raise UnigramError(f"there is no column {wanted!r}; pass --column with one of {choices}")
    if holds_text[named[0]] is False:
        advice = f"; pass --column with one of {choices}" if texts else ""
        raise WrongTypeError(f"the column {wanted!r} does not hold text{advice}")
    return named[0]


def _obvious(texts: list[str]) -> list[str]:
    """`text`; or the only column of text; or one with a usual name, beside labels such as `id`."""
    if named_text := [name for name in texts if fold(name) == "text"]:
        return named_text
    others = [name for name in texts if not is_label(name)]
    return others if len(texts) == 1 or any(fold(name) in USUAL_NAMES for name in others) else []


def choose_arrow_column(schema: "pa.Schema", wanted: str | None) -> str:
    """A column that has one text a row."""
    return choose_column({field.name: is_text_type(field.type) for field in schema}, wanted)


def arrow_leaves(fields: Iterable["pa.Field"], above: Path = ()) -> Iterator[tuple[Path, bool]]:
    """Each innermost column and whether it holds text, in the order that Parquet stores them."""
    for field in fields:
        kind = _stored_type(field.type)
        while is_list_type(kind) or hasattr(kind, "key_type"):
            kind = _stored_type(kind.field(0).type)
        if kind.num_fields:
            yield from arrow_leaves(kind, (*above, field.name))
        elif getattr(kind, "extension_name", "") == "arrow.json":  # text may be inside it
            yield (*above, field.name, "(JSON)"), True
        else:
            yield (*above, field.name), is_text_type(kind)


def _stored_type(kind: "pa.DataType") -> "pa.DataType":
    """An extension's records or lists. One that is stored as strings, such as JSON, is no text."""
    stored = getattr(kind, "storage_type", kind)
    return stored if stored.num_fields else kind


def record_leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, bool | None]]:
    """As `arrow_leaves`, for Python's values. None says that this record leaves it empty."""
    if isinstance(value, Mapping) and not (path and _is_numbered(value)):
        for key, inner in value.items():
            yield from record_leaves(inner, (*path, str(key)))
    elif (items := _as_list(value)) is not None:
        for item in items[:_SAMPLED] or [None]:
            yield from record_leaves(item, path)
    else:
        yield path, None if is_missing(value) else isinstance(value, str)


class Column:
    """The text column of one source. It is chosen once, from the first data that show it."""

    def __init__(self, wanted: str | None) -> None:
        self.wanted = wanted
        self.path: Path = ()
        self._absent: UnigramError | None = None
        self._records_without = 0

    def choose(self, leaves: Iterable[tuple[Path, bool | None]]) -> Path:
        kinds: dict[Path, set[bool | None]] = {}
        for path, is_text in leaves:
            kinds.setdefault(path, set()).add(is_text)
        paths = {".".join(path): path for path in kinds}
        holds_text: dict[str, bool | None] = {}
        for name, path in paths.items():
            # A column that is empty so far may hold text further down.
            is_text = True in kinds[path] or (kinds[path] == {None} and not _has_inner(name, paths))
            holds_text[name] = is_text and (len(path) == 1 or None)
        self.path = paths[choose_column(holds_text, self.wanted)]
        self._absent = None
        return self.path

    def place_among(self, names: list[str]) -> int:
        if names.count(self.path[0]) != 1:
            raise UnigramError(f"there must be exactly one column {self.path[0]!r}; rename them")
        return names.index(self.path[0])

    def in_table(self, table: "pa.Table | pa.RecordBatch") -> "pa.Array | pa.ChunkedArray":
        """The outermost column on the path. Each table of a source must have the same one."""
        self.wanted = ".".join(self.choose(arrow_leaves(table.schema)))
        return table.column(self.place_among(table.schema.names))

    def in_record(self, record: Mapping[Any, Any]) -> list[Any]:
        """Call `look_in` first. A record that lacks the column gives None."""
        if len(self.path) == 1 and type(value := record.get(self.path[0])) is str:
            return [value]
        if not self.path:
            return [None]
        texts = record_texts([_in_any_case(record, self.path[0])], self.path[1:])
        if self.wanted is None and len(texts) == 1 and texts[0] is None:
            for key, value in record.items():
                if fold(str(key)) in USUAL_NAMES and isinstance(value, str) and value:
                    raise UnigramError(
                        f"a record has text under {key!r}, and none under {self.path[0]!r}; "
                        "pass --column with one of them, or give all records the same key"
                    )
        return texts

    def look_in(self, values: list[Any]) -> bool:
        """Choose by the records among these values, unless that is done. Says whether it is."""
        records = [] if self.path else [value for value in values if isinstance(value, Mapping)]
        for start in range(0, len(records), _SAMPLED):
            sample = records[start : start + _SAMPLED]
            try:
                return bool(self.choose(_in_one_spelling(sample)))
            except UnigramError as error:
                # The longest message is the one that lists the most columns.
                self._absent = max(self._absent or error, error, key=lambda one: len(str(one)))
                self._records_without += len(sample)
            if self.wanted is None or self._records_without >= _PATIENCE:
                self.check_found()
        return bool(self.path)

    def check_found(self) -> None:
        """Call it after the last record."""
        if self._absent:
            raise self._absent


def _in_one_spelling(records: list[Mapping[Any, Any]]) -> list[tuple[Path, bool | None]]:
    """The records' leaves. Keys that differ in letter case are one, unless a record has both."""
    leaves = list(record_leaves(records))
    if any(len({fold(str(key)) for key in record}) < len(record) for record in records):
        return leaves
    spellings = {tuple(map(fold, path)): path for path, _ in reversed(leaves)}
    return [(spellings[tuple(map(fold, path))], is_text) for path, is_text in leaves]


def _has_inner(name: str, names: Iterable[str]) -> bool:
    return any(other.startswith(f"{name}.") for other in names)


def record_texts(values: Iterable[Any], path: Path) -> list[Any]:
    """What lies at `path` in each value. The caller refuses whatever is not text."""
    texts: list[Any] = []
    for value in values:
        if type(value) is str or value is None:
            texts.append(None if path else value)
        elif isinstance(value, Mapping) and not _is_numbered(value):
            if not path:
                keys = ", ".join(map(repr, list(value)[:_MOST_NAMED]))
                raise WrongTypeError(
                    f"the column holds records; add a dot to --column, and one of {keys}"
                )
            texts += record_texts([_in_any_case(value, path[0])], path[1:])
        else:
            items = _as_list(value)
            texts += [None if path else value] if items is None else record_texts(items, path)
    return texts


def _in_any_case(record: Mapping[Any, Any], name: str) -> Any:
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if fold(str(key)) == fold(name)), None)


def _is_numbered(record: Mapping[Any, Any]) -> bool:
    """pandas' `to_json` and `to_dict` write a column as {"0": ..., "1": ...}."""
    return bool(record) and all(str(key).isdecimal() for key in record)


def _as_list(value: Any) -> list[Any] | tuple[Any, ...] | None:
    if isinstance(value, Mapping):
        return list(value.values())
    for convert in ("to_pylist", "tolist", "to_list"):  # Arrow; NumPy and pandas; Polars
        if hasattr(value, convert):
            value = getattr(value, convert)()
            break
    return value if isinstance(value, list | tuple) else None


def arrow_texts(values: "pa.Array | pa.ChunkedArray", path: Path) -> Any:
    """As `record_texts`, with no copy. A null list gives no text."""
    import pyarrow as pa

    kind = values.type
    if not (kind.num_fields or hasattr(kind, "storage_type")):
        return values
    if isinstance(values, pa.ChunkedArray):
        chunks = values.chunks or [pa.nulls(0, kind)]
        return pa.chunked_array([arrow_texts(chunk, path) for chunk in chunks])
    if isinstance(values, pa.ExtensionArray):
        return arrow_texts(values.storage, path)
    if pa.types.is_struct(kind):
        return arrow_texts(values.flatten()[kind.get_all_field_indices(path[0])[0]], path[1:])
    if pa.types.is_map(kind):
        values = values.cast(pa.list_(kind.field(0)))
    return arrow_texts(values.flatten(), path)
