"""Write docs/reference.md from the docstrings, and base/keywords.py from the options."""

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import hf_unigram
from hf_unigram.base import options
from hf_unigram.evaluation.report import Audit, Report
from hf_unigram.hf.datasets.batch_tokenizer import BatchTokenizer
from hf_unigram.runtime.distribution import Edge
from hf_unigram.runtime.encoding import Located

ROOT = Path(__file__).parent.parent
GROUPS = [
    *(
        group
        for group in vars(options).values()
        if isinstance(group, type) and options.Options in group.__mro__[1:]
    ),
    BatchTokenizer,
]
FIRST = ["train", "load", "UnigramModel"]
RESULTS = [Report, Audit, Edge, Located]
# These classes have other methods too, which are for the package's own use.
METHODS = {
    "BatchTokenizer": ["__call__"],
    "Report": ["id_mismatches", "to_json", "to_html", "save_html", "add_to_card"],
    "UnigramTokenizerFast": [
        *("enable_sampling", "disable_sampling", "sp_model_kwargs", "train_new_from_iterator")
    ],
    "WordCounts": ["to_dict", "save"],
}
KEYWORDS_HEAD = '''"""The options' names and types, for editors and type checkers.

scripts/reference.py writes this file. To change an option, edit its dataclass and run that.
"""

# fmt: off
# ruff: noqa: E501, RUF100

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict
'''
REFERENCE_HEAD = """# API reference

Every name here is imported from `hf_unigram`, except the types of results. An option has the same
name on the command line, with hyphens: `max_piece_length=` is `--max-piece-length`. This page is
made from the docstrings by `scripts/reference.py`.
"""


def keywords_name(group: type) -> str:
    return re.sub("(Options|Tokenizer)$", "Keywords", group.__name__)


def own_options(group: type) -> list[dataclasses.Field[Any]]:
    """Those that it does not inherit."""
    return [
        spec
        for spec in dataclasses.fields(group)
        if spec.kw_only and not any(hasattr(base, spec.name) for base in group.__bases__)
    ]


def accepted_type(spec: dataclasses.Field[Any]) -> str:
    kind = options.value_type(spec)
    if kind in (Any, options.Steps):
        return "object"
    if kind == options.Strings:
        return "Sequence[str]"
    name = kind.__name__ if get_origin(kind) is None else re.sub(r"\w+\.", "", str(kind))
    others = " | int" * spec.metadata["or_int"] + " | None" * (spec.default is None)
    return name.replace("'", '"') + others


def keywords_module() -> str:
    parts = [KEYWORDS_HEAD]
    for group in GROUPS:
        bases = [keywords_name(base) for base in group.__bases__ if base in GROUPS]
        body = "".join(
            f"{spec.name}: {accepted_type(spec)}\n{wrapped(help_of(spec))}\n"
            for spec in own_options(group)
        )
        head = f"class {keywords_name(group)}({', '.join(bases) or 'TypedDict'}, total=False):\n"
        parts.append(head + textwrap.indent(body or "pass\n", "    "))
    return "\n\n".join(parts)


def help_of(spec: dataclasses.Field[Any]) -> str:
    """Where the command line repeats a flag, the library takes a list."""
    text = spec.metadata["help"].replace("; repeat for more", "")
    return text + " Give a list." * (spec.type == options.Strings)


def wrapped(help: str) -> str:
    return textwrap.fill(f'"""{help}"""', 96)


def public_objects() -> Iterator[tuple[str, Any]]:
    """Each public name, and after a class its methods."""
    others = sorted(
        set(hf_unigram.__all__) - set(FIRST), key=lambda name: (name[0].isupper(), name)
    )
    for item in [*(getattr(hf_unigram, name) for name in [*FIRST, *others]), *RESULTS]:
        yield item.__name__, item
        if inspect.isclass(item):
            every = [n for n in vars(item) if n[0] != "_" and callable_member(item, n)]
            for name in METHODS.get(item.__name__, every):
                yield f"{item.__name__}.{name}", getattr(item, name)


def callable_member(owner: type, name: str) -> bool:
    return callable(member := getattr(owner, name)) or isinstance(member, property)


def sections(item: Any) -> tuple[str, dict[str, str]]:
    """A docstring's description, and its sections such as Args by their titles."""
    description, *rest = re.split(r"(?m)^([A-Z]\w+):\n", inspect.cleandoc(item.__doc__ or ""))
    texts = (textwrap.dedent(text).strip() for text in rest[1::2])
    return description.strip(), dict(zip(rest[::2], texts, strict=True))


def entries(section: str) -> dict[str, str]:
    """The `name: text` items of a section. Further lines of an item are indented."""
    items = (" ".join(item.split()).partition(": ") for item in re.split(r"\n(?! )", section))
    return {name: text for name, _, text in items if name}


def parameters(item: Any) -> list[inspect.Parameter]:
    if item is BatchTokenizer:
        named = [p for p in parameters(item.__init__) if p.kind is not p.KEYWORD_ONLY]
        return [*named, inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)]
    found = inspect.signature(item).parameters.values() if inspect.isroutine(item) else ()
    return [p.replace(annotation=p.empty) for p in found if p.name != "self"]


def group_taken(item: Any) -> type | None:
    """The options behind a function's `**options`, or a class's own."""
    unpacked = get_args(getattr(item, "__annotations__", {}).get("options"))
    for group in GROUPS:
        if item is group or (unpacked and unpacked[0].__name__ == keywords_name(group)):
            return group
    return None


def describe(name: str, item: Any) -> Iterator[str]:
    yield f"{'###' if '.' in name else '##'} `{name}`"
    if inspect.isroutine(item) or item is BatchTokenizer:
        call = f"{name.rpartition('.')[2]}{inspect.Signature(parameters(item))}"
        yield f"```text\n{textwrap.fill(call, 96, subsequent_indent='    ')}\n```"
    description, found = sections(item)
    yield description
    for title, text in found.items():
        if title == "Returns":
            yield f"**Returns:** {text}"
        else:
            items = (f"- `{key}`: {meaning}" for key, meaning in entries(text).items())
            yield f"**{'Arguments' if title == 'Args' else title}:**\n\n" + "\n".join(items)
    if group := group_taken(item):
        yield "**Options:** " + ", ".join(option_links(group)) + "."


def option_links(group: type) -> Iterator[str]:
    for title in (title_of(base) for base in GROUPS if base in group.__mro__ and own_options(base)):
        yield f"[{title.lower()}](#{title.lower().replace(' ', '-')})"


def option_row(spec: dataclasses.Field[Any]) -> str:
    kind, (low, high) = options.value_type(spec), spec.metadata["range"]
    meaning = help_of(spec)
    if get_origin(kind) is Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    elif high < float("inf"):
        meaning += f" From {low:,} to {high:,}."
    return f"| `{spec.name}` | `{spec.default!r}` | {meaning} |"


def title_of(group: type) -> str:
    own = "Tokenizing rows" if group is BatchTokenizer else group.__doc__
    return str(own).partition("\n")[0].rstrip(".")


def reference_page() -> str:
    parts = [REFERENCE_HEAD.strip()]
    parts += (part for name, item in public_objects() for part in describe(name, item))
    parts.append("## Options")
    for group in filter(own_options, GROUPS):
        rows = "\n".join(map(option_row, own_options(group)))
        parts += f"### {title_of(group)}", f"| Option | Default | Meaning |\n|---|---|---|\n{rows}"
    return "\n\n".join(parts) + "\n"


FILES = {"hf_unigram/base/keywords.py": keywords_module, "docs/reference.md": reference_page}

if __name__ == "__main__":
    for path, make in FILES.items():
        (ROOT / path).write_text(make(), "utf-8")
