r"""A regex as a program of a few kinds of instruction (Thompson 1968), for `automaton.py`.

Only the regex's structure is parsed here. Which characters a set such as `\p{L}` holds is left to
the tokenizers library, so that our Unicode tables cannot differ from its own.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

MATCH = 0  # the first instruction of every program
_MOST_INSTRUCTIONS = 2_000

_ESCAPE = r"\\(?:[pP]\{[^}]*\}|x\{\w+\}|x[0-7][0-9a-fA-F]|u\w{4}|[sSdDwWhHrntfv]|[^A-Za-z0-9])"
_MEMBER = r"(?:\\.|[^\\\[\]])"
_SET = rf"\[\^?(?:{_MEMBER}|\[{_MEMBER}+\])+(?<!\[\^)\]|{_ESCAPE}|[^\\\[\](){{}}|?*+^$]"
_QUANTIFIER = r"(?P<sign>[?*+])(?P<mode>[?+]?)|\{(?P<least>\d+)(?P<comma>,?)(?P<most>\d*)\}(?!\?)"
# Oniguruma matches these to single characters such as ß when it ignores case.
_LIGATURES = re.compile(r"(?i)s[st]|f[fil]|[^\0-\x7f]|[\\\[.]")

# A fragment takes the instruction that follows it, and returns its own first one.
Fragment = Callable[[int], int]


class Unsupported(Exception):
    """The regex needs more than a finite automaton that sees one character ahead."""


class Op(Enum):
    MATCH = auto()
    TAKE = auto()  # a character of the set
    IF_NEXT = auto()  # go on if the next character is in the set
    UNLESS_NEXT = auto()
    EITHER = auto()  # try `then`, and failing that `otherwise`


@dataclass
class Instruction:
    op: Op
    then: int = MATCH
    otherwise: int = MATCH
    set: int = 0


@dataclass
class Program:
    instructions: list[Instruction] = field(default_factory=lambda: [Instruction(Op.MATCH)])
    sets: list[str] = field(default_factory=list)  # each a regex for one character
    start: int = MATCH

    def add(self, op: Op, then: int, otherwise: int = MATCH, members: str = "") -> int:
        if len(self.instructions) > _MOST_INSTRUCTIONS:
            raise Unsupported
        if members and members not in self.sets:
            self.sets.append(members)
        number = self.sets.index(members) if members else 0
        self.instructions.append(Instruction(op, then, otherwise, number))
        return len(self.instructions) - 1

    def can_skip(self, start: int, end: int) -> bool:
        """Whether some path leads from `start` to `end` and takes no character."""
        seen, pending = set(), [start]
        while pending and end not in seen:
            if (number := pending.pop()) not in seen:
                seen.add(number)
                step = self.instructions[number]
                if step.op not in (Op.TAKE, Op.MATCH):
                    pending += [step.then, step.otherwise][: 1 + (step.op is Op.EITHER)]
        return end in seen


def compile_regex(regex: str) -> Program:
    parser = _Parser(regex)
    program = parser.program
    program.start = parser.alternatives(ignore_case=False)(MATCH)
    if parser.position < len(regex) or program.can_skip(program.start, MATCH):
        raise Unsupported
    return program


class _Parser:
    def __init__(self, regex: str) -> None:
        self._regex, self.position, self.program = regex, 0, Program()

    def _accept(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern, re.DOTALL).match(self._regex, self.position)
        self.position = found.end() if found else self.position
        return found

    def alternatives(self, ignore_case: bool) -> Fragment:
        branches = [self._branch(ignore_case)]
        while self._accept(r"\|"):
            branches.append(self._branch(ignore_case))

        def build(then: int) -> int:
            first = branches[-1](then)
            for branch in reversed(branches[:-1]):
                first = self.program.add(Op.EITHER, branch(then), first)
            return first

        return build

    def _branch(self, ignore_case: bool) -> Fragment:
        items = []
        while not self._accept(r"(?=[|)]|\Z)"):
            item, members = self._item(ignore_case)
            while quantifier := self._accept(_QUANTIFIER):
                item, members = self._repeated(item, members, quantifier), ""
            items.append(item)

        def build(then: int) -> int:
            for item in reversed(items):
                then = item(then)
            return then

        return build

    def _item(self, ignore_case: bool) -> tuple[Fragment, str]:
        """The next item and, if that is one character, its set."""
        add, form = self.program.add, "(?i:{})" if ignore_case else "{}"
        if found := self._accept(_SET):
            members = form.format(found[0])
            return lambda then: add(Op.TAKE, then, members=members), members
        if found := self._accept(rf"\(\?([=!])({_SET})\)"):
            op, ahead = Op.IF_NEXT if found[1] == "=" else Op.UNLESS_NEXT, form.format(found[2])
        elif found := self._accept(r"\$|\\z"):
            op, ahead = Op.UNLESS_NEXT, r"[^\n]" if found[0] == "$" else r"[\s\S]"
        else:
            return self._group(ignore_case), ""
        return lambda then: add(op, then, members=ahead), ""

    def _group(self, ignore_case: bool) -> Fragment:
        opening = self._accept(r"\((\?i?:|(?![?*]))")
        if not opening:
            raise Unsupported
        ignore_case |= opening[1] == "?i:"
        group = self.alternatives(ignore_case)
        content = re.sub(r"\[\w+\]", "-", self._regex[opening.end() : self.position])
        if not self._accept(r"\)") or (ignore_case and _LIGATURES.search(content)):
            raise Unsupported
        return group

    def _repeated(self, item: Fragment, members: str, quantifier: re.Match[str]) -> Fragment:
        program, lazy, possessive = self.program, *(quantifier["mode"] == sign for sign in "?+")
        least, most = _bounds(quantifier)
        if (possessive and not members) or (most is not None and most < least):
            raise Unsupported

        def build(then: int) -> int:
            # A possessive repeat may stop early only where it could not have gone on.
            stop = program.add(Op.UNLESS_NEXT, then, members=members) if possessive else then
            for _ in range(1 if most is None else most - least):
                choice = program.add(Op.EITHER, MATCH)
                after = choice if most is None else then
                body = item(after)
                if program.can_skip(body, after):
                    raise Unsupported
                step, then = program.instructions[choice], choice
                step.then, step.otherwise = (stop, body) if lazy else (body, stop)
            for _ in range(least):
                then = item(then)
            return then

        return build


def _bounds(quantifier: re.Match[str]) -> tuple[int, int | None]:
    if quantifier["sign"]:
        return int(quantifier["sign"] == "+"), 1 if quantifier["sign"] == "?" else None
    most = quantifier["most"] if quantifier["comma"] else quantifier["least"]
    return int(quantifier["least"]), int(most) if most else None
