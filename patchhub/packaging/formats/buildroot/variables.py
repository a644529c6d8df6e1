"""What a variable expands to, in each configuration. Only make's functions on text are known."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from math import prod

from patchhub.conditions.logic import both, either, negate
from patchhub.conditions.syntax import ALWAYS, NEVER, All, Comparison, Condition, Flag, Not, Some
from patchhub.packaging.formats.buildroot.makefile import Assignment, Guard, Makefile
from patchhub.packaging.model import UnreadableError

Choices = list[tuple[Condition, str]]
"""Values, each with the configurations that give it."""
_Until = tuple[Makefile, int] | None
"""The line that make has reached, for what it expands at once. None is the end."""

_MOST_CHOICES = 64
_MOST_STEPS = 20_000
_DEEPEST = 30
_LONGEST = 10_000
_BUILT_IN = {
    "BR2_GNU_MIRROR": "https://ftpmirror.gnu.org",
    "BR2_KERNEL_MIRROR": "https://cdn.kernel.org/pub",
    "BR2_CPAN_MIRROR": "https://cpan.metacpan.org",
    "BR2_LUAROCKS_MIRROR": "http://rocks.moonscript.org",
    "space": " ",
    "comma": ",",
    "empty": "",
}


def _patsubst(old: str, new: str, text: str) -> str:
    pattern = re.compile("(.*)".join(map(re.escape, old.split("%", 1))))
    found = ((word, pattern.fullmatch(word)) for word in text.split())
    return " ".join(new.replace("%", it[1] if it.groups() else "%", 1) if it else word for word, it in found)


def _filter(patterns: str, text: str, *, keep: bool) -> str:
    def matches(word: str) -> bool:
        return any(not _patsubst(it, "", word) for it in patterns.split())

    return " ".join(word for word in text.split() if matches(word) == keep)


_FUNCTIONS: dict[str, Callable[..., str]] = {
    "subst": lambda old, new, text: text.replace(old, new) if old else text + new,
    "patsubst": _patsubst,
    "strip": lambda text: " ".join(text.split()),
    "findstring": lambda part, text: part if part in text else "",
    "filter": lambda patterns, text: _filter(patterns, text, keep=True),
    "filter-out": lambda patterns, text: _filter(patterns, text, keep=False),
    "firstword": lambda text: "".join(text.split()[:1]),
    "lastword": lambda text: "".join(text.split()[-1:]),
    "word": lambda n, text: "".join(text.split()[int(n) - 1 : int(n)]),
    "wordlist": lambda first, last, text: " ".join(text.split()[int(first) - 1 : int(last)]),
    "basename": lambda text: " ".join(posixpath.splitext(it)[0] for it in text.split()),
    "notdir": lambda text: " ".join(it.rpartition("/")[2] for it in text.split()),
    "addprefix": lambda prefix, text: " ".join(prefix + it for it in text.split()),
    "addsuffix": lambda suffix, text: " ".join(it + suffix for it in text.split()),
    "if": lambda test, then, otherwise="": then if test.strip() else otherwise,
    "or": lambda *texts: next(filter(None, map(str.strip, texts)), ""),
}
_MACROS: dict[str, Callable[..., str]] = {
    "github": lambda user, name, rev="", *_: f"https://github.com/{user}/{name}/archive/{rev}",
    "gitlab": lambda user, name, rev="", *_: f"https://gitlab.com/{user}/{name}/-/archive/{rev}",
    "qstrip": lambda text: " ".join(text.replace('"', "").split()),
    "UPPERCASE": lambda text: prefix_of(text),  # noqa: PLW0108
    "LOWERCASE": str.lower,
}


def prefix_of(name: str) -> str:
    """How a package's variables begin."""
    return re.sub(r"[-.]", "_", name.upper())


def pieces(text: str) -> Iterator[tuple[bool, str]]:
    """Plain texts, and the insides of references, which come with True."""
    at = 0
    while found := re.compile(r"\$(.)").search(text, at):
        yield False, text[at : found.start()]
        at = found.end()
        if found[1] not in "({":
            yield found[1] != "$", found[1]
            continue
        depth = 1
        for bracket in re.compile(r"[()]" if found[1] == "(" else r"[{}]").finditer(text, at):
            depth += 1 if bracket[0] == found[1] else -1
            if not depth:
                yield True, text[at : bracket.start()]
                at = bracket.end()
                break
        else:
            raise UnreadableError(f"A bracket is not closed in `{text[:80]}`.")
    yield False, text[at:]


def arguments(text: str) -> list[str]:
    found, depth = [""], 0
    for part in re.split(r"([,(){}])", text):
        depth += (part in {"(", "{"}) - (part in {")", "}"})
        if part == "," and not depth:
            found.append("")
        else:
            found[-1] += part
    return found


class Variables:
    """`elsewhere` finds the makefile that sets a variable which the package's own does not."""

    def __init__(self, makefile: Makefile, elsewhere: Callable[[str], Makefile | None]) -> None:
        self.makefile, self._elsewhere = makefile, elsewhere
        self.fixed = dict(_BUILT_IN)
        """Values that win over the makefile's."""
        self._conditions: dict[tuple[int, int], Condition] = {}
        self._is_testing = False
        self._steps = self._depth = 0

    def assignments(self, name: str) -> list[Assignment]:
        owner = self._owner(name)
        return owner.assignments[name] if owner else []

    def _owner(self, name: str) -> Makefile | None:
        return self.makefile if name in self.makefile.assignments else self._elsewhere(name)

    def choices(self, name: str) -> Choices:
        """A branch that takes its value from the configuration, such as a custom version, is left out."""
        return self._variable(name, None)

    def first(self, name: str, default: str = "") -> str:
        """One of the package's own variables, in the first configuration that gives it a value."""
        choices = self.choices(name) if name in self.makefile.assignments else []
        return next((value.strip() for _, value in choices if value), default)

    def expand(self, text: str, until: _Until = None) -> Choices:
        self._steps += 1
        if self._depth > _DEEPEST or self._steps > _MOST_STEPS:
            raise UnreadableError("Its variables refer to each other without end.")
        self._depth += 1
        try:
            parts: list[Choices] = [
                self._reference(it, until) if is_ref else [(ALWAYS, it)] for is_ref, it in pieces(text)
            ]
        finally:
            self._depth -= 1
        return _combine(_joined, parts)

    def when(self, assignment: Assignment) -> Condition:
        owner = self._owner(assignment.name) or self.makefile
        tests = ((it, self._condition(it, owner)) for it in assignment.guards)
        return _all(*(test if it.holds else negate(test) for it, test in tests))

    def _reference(self, text: str, until: _Until) -> Choices:
        if found := re.fullmatch(r"([a-z-]+)\s+(.*)", text, re.DOTALL):
            name, given = found[1], arguments(found[2])
            function = _MACROS.get(given.pop(0).strip()) if name == "call" else _FUNCTIONS.get(name)
            if name == "if" and re.fullmatch(r"\$\(BR2_\w+\)", given[0]):
                flag, branches = Flag(given[0][2:-1].lower()), [*given[1:], "", ""]
                sides = ((flag, branches[0]), (negate(flag), branches[1]))
                return [
                    it
                    for when, side in sides
                    for it in _combine(_joined, [[(when, "")], self.expand(side, until)])
                ]
            if function:
                with suppress(TypeError, ValueError):  # make would stop at such arguments too
                    return _combine(function, [self.expand(it, until) for it in given])
            raise UnreadableError(f"Only make can tell what `$({text[:60]})` is.")
        if found := re.fullmatch(r"(\w+):([^=]*)=(.*)", text):
            stem = "" if "%" in found[2] else "%"
            return self._reference(f"patsubst {stem}{found[2]},{stem}{found[3]},$({found[1]})", until)
        return [
            (_all(when, inner), value)
            for when, name in (self.expand(text, until) if "$" in text else [(ALWAYS, text)])
            for inner, value in self._variable(name, until)
        ]

    def _variable(self, name: str, until: _Until) -> Choices:
        if name in self.fixed:
            return [(ALWAYS, self.fixed[name])]
        if self._is_testing and re.fullmatch(r"BR2_\w+", name):
            return [(Flag(name.lower()), "y"), (negate(Flag(name.lower())), "")]
        if not (owner := self._owner(name)):
            where = "the configuration" if name.startswith("BR2_") else "a file that was not found"
            raise UnreadableError(f"`{name}` is set by {where}.")
        states: list[tuple[Condition, list[Assignment]]] = [(ALWAYS, [])]
        for it in owner.assignments[name]:
            if not (until and until[0] is owner and it.line >= until[1]):
                states = _assign(states, it, self.when(it))
        found: Choices = []
        error = None
        for when, made in states:
            try:
                parts = [self._assigned(it, owner, until) for it in made]
                found += _combine(lambda *texts: " ".join(filter(None, texts)), [[(when, "")], *parts])
            except UnreadableError as unread:
                error = unread
        if error and (self._is_testing or not any(value for _, value in found)):
            raise error
        return found

    def _assigned(self, it: Assignment, owner: Makefile, until: _Until) -> Choices:
        if it.operator == "!=":
            raise UnreadableError(f"`{it.name}` is what a command prints.")
        return self.expand(it.text, (owner, it.line) if it.operator.startswith(":") else until)

    def _condition(self, guard: Guard, owner: Makefile) -> Condition:
        """A test that cannot be read becomes a flag named after it, which is never taken for true."""
        key = id(owner), guard.line
        if key not in self._conditions:
            keyword, text = guard.test[:6].split("(")[0].strip(), re.sub(r"^\w+\s*", "", guard.test)
            words = re.findall(r"[a-z0-9_]+", text.lower())
            test: Condition = Flag("-".join(["make", *words])[:80])
            was_testing, self._is_testing = self._is_testing, True
            with suppress(UnreadableError):
                sides = [f"$({text})", ""] if keyword.endswith("def") else _sides(text)
                test = self._equal(sides, (owner, guard.line))
            self._is_testing = was_testing
            self._conditions[key] = negate(test) if keyword in {"ifneq", "ifdef"} else test
        return self._conditions[key]

    def _equal(self, sides: Sequence[str], until: _Until) -> Condition:
        one, other = sides
        symbol = re.fullmatch(r"\$\((?:call qstrip,\$\()?(BR2_\w+)\)\)?", one)
        if symbol and re.fullmatch(r'"?[\w.+-]+"?', other) and other != "y":
            return Comparison(symbol[1].lower(), "==", other.strip('"'))
        if "BR2_" in one + other and re.search(
            r"\$\((?!BR2_)", re.sub(r"\$\((?:call qstrip|strip)", "", one)
        ):
            raise UnreadableError("A function may look into an option's text.")
        same = _combine(lambda a, b: "y" * (a.strip() == b.strip()), [self.expand(it, until) for it in sides])
        if "BR2_" in one and not any(value for _, value in same):
            raise UnreadableError("An option's text is compared.")
        return either(*(when for when, value in same if value))


def _joined(*texts: str) -> str:
    return "".join(texts)


def _sides(text: str) -> list[str]:
    quoted = re.fullmatch(r"""(["'])(.*?)\1\s+(["'])(.*)\3""", text)
    sides = [quoted[2], quoted[4]] if quoted else [it.strip() for it in arguments(text[1:-1])]
    if len(sides) != 2:
        raise UnreadableError("A comparison needs two sides.")
    return sorted(sides, key=lambda it: "$" not in it)


def _all(*parts: Condition) -> Condition:
    """`both`, with each term simplified by what the others say."""
    if len(rest := [it for it in parts if it != ALWAYS]) <= 1:
        return rest[0] if rest else ALWAYS
    joined = both(*rest)
    terms: list[Condition] = list(joined.parts) if isinstance(joined, All) else [joined]
    for index, term in enumerate(terms):
        terms[index] = _knowing(term, {*terms[:index], *terms[index + 1 :]})
    return joined if both(*terms) == joined else _all(*terms)


def _knowing(condition: Condition, facts: set[Condition]) -> Condition:
    if condition in facts or negate(condition) in facts:
        return ALWAYS if condition in facts else NEVER
    if isinstance(condition, Not):
        return negate(_knowing(condition.part, facts))
    if isinstance(condition, All | Some):
        return (both if isinstance(condition, All) else either)(
            *(_knowing(it, facts) for it in condition.parts)
        )
    return condition


def _assign(
    states: list[tuple[Condition, list[Assignment]]], it: Assignment, when: Condition
) -> list[tuple[Condition, list[Assignment]]]:
    """The assignments that make up a variable in each configuration, after one more."""
    after = []
    for before, made in states:
        new = [*made, it] if it.operator == "+=" else made if it.operator == "?=" and made else [it]
        after += [(_all(before, when), new), (_all(before, negate(when)), made)]
    if it.operator not in {"+=", "?="} and when == ALWAYS:
        return [(ALWAYS, [it])]
    if len(after := [state for state in after if state[0] != NEVER]) > _MOST_CHOICES:
        raise UnreadableError(f"`{it.name}` depends on too many options.")
    return after


def _combine(function: Callable[..., str], parts: Sequence[Choices]) -> Choices:
    if prod(map(len, parts)) > _MOST_CHOICES**2:
        raise UnreadableError("A value depends on too many options.")
    found: Choices = []
    for chosen in product(*parts):
        if (when := _all(*(it for it, _ in chosen))) != NEVER:
            found.append((when, function(*(value for _, value in chosen))))
            if len(found) > _MOST_CHOICES or len(found[-1][1]) > _LONGEST:
                raise UnreadableError("A value is too long, or depends on too many options.")
    return found
