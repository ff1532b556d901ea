"""Chat templates, compiled in the dialect of Jinja that transformers defines.

transformers' own renderer copies and checks each conversation several times, which takes longer
than all of our tokenizing. It also has no way to tell a template's tokens from a message's.
"""

import datetime
import json
import re
import secrets
from functools import cached_property
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.hf.datasets.chat.blanks import allow_blanks

MARK = f"\4{secrets.token_hex(6)}\4"  # stands before and after what the assistant generates
_DICT_ATTRIBUTES = frozenset(dir(dict))
# The methods and filters of a string whose first argument is something to look for in it.
_SEARCHES = re.compile(
    r"r?(find|index|partition|split)|[lr]?strip|trim|(starts|ends)with|remove\w+|replace|count"
)


class Template:
    """Three forms of one template. Their generation blocks write the variable `_mark` too."""

    def __init__(self, source: str) -> None:
        self._source, environment = source, _Environment()
        try:
            self.plain = _compiled(environment, source)
        except jinja2.TemplateSyntaxError as error:
            raise UnigramError(
                f"line {error.lineno} of the chat template is not Jinja ({first_line(error)}); "
                "mend it"
            ) from None
        tree = environment.parse(source)
        _check_names(node.attr for node in tree.find_all(nodes.NSRef))
        self.has_marks = _has_marks(tree)
        # A filter such as `trim` would take captured marks for text.
        captures = tree.find_all(
            (nodes.Macro, nodes.AssignBlock, nodes.FilterBlock, nodes.CallBlock)
        )
        self.captures_marks = any(map(_has_marks, captures))
        self.reads_roles = "role" in source
        self.escapes = tree.find(nodes.EvalContextModifier) is not None

    @cached_property
    def searching(self) -> jinja2.Template:
        """Whatever it compares or looks for in a string first goes through `_disguise`.

        It so treats disguised messages as `plain` treats the real ones.
        """
        environment = _Environment()
        tree = environment.parse(self._source)
        _disguise_searches(tree)
        tree.set_environment(environment)
        return _compiled(environment, tree)

    @cached_property
    def with_blanks(self) -> jinja2.Template:
        allow_blanks(environment := _Environment())
        return _compiled(environment, self._source)


def _compiled(environment: jinja2.Environment, source: str | nodes.Template) -> jinja2.Template:
    template = environment.from_string(source)
    template.globals = dict(template.globals)  # a ChainMap is slow to copy for each row
    return template


def _has_marks(tree: nodes.Node) -> bool:
    return any(name.name == "_mark" for name in tree.find_all(nodes.Name))


def _disguise_searches(tree: nodes.Template) -> None:
    def disguised(value: nodes.Expr) -> nodes.Expr:
        return nodes.Call(nodes.Name("_disguise", "load"), [value], [], None, None)

    for node in list(tree.find_all(nodes.Node)):
        match node:
            case nodes.Compare() | nodes.Operand():
                node.expr = disguised(node.expr)
            case nodes.Call(node=nodes.Getattr(attr=name)) | nodes.Filter(name=name):
                if _SEARCHES.fullmatch(name) and node.args:
                    node.args[0] = disguised(node.args[0])


class _Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        before, after = (nodes.Output([nodes.Name("_mark", "load")]) for _ in range(2))
        return nodes.With([], [], [before, *body, after]).set_lineno(line)


class _Environment(ImmutableSandboxedEnvironment):
    """A template from the Hub is a stranger's code, so it runs in Jinja's sandbox."""

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        self.filters["tojson"] = _to_json
        self.globals.update(
            raise_exception=_raise_exception,
            strftime_now=lambda form: datetime.datetime.now().strftime(form),
            dict=lambda *items, **more: dict(*items, **more),  # the class's methods can mutate
            namespace=_namespace,
        )

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Jinja reads `message.role` by catching an AttributeError, which is slow."""
        if type(obj) is not dict or attribute in _DICT_ATTRIBUTES:
            return super().getattr(obj, attribute)
        return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter would escape HTML and sort the keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _namespace(*items: Any, **more: Any) -> Namespace:
    values = dict(*items, **more)
    _check_names(values)
    return Namespace(values)


def _check_names(names: Any) -> None:
    """Python and Jinja would take such attributes of a namespace for their own hooks."""
    for name in names:
        if str(name).startswith("_"):
            raise UnigramError(f"a chat template may not name a variable {name!r}; rename it")
