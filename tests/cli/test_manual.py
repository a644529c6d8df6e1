"""The commands, their help, the manual and the hints name the same things."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import pytest

from patchhub.cli.main import COMMANDS, create_app
from patchhub.cli.server_option import walk_commands, with_server_option

TOP = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def tree():
    return dict(walk_commands(with_server_option(create_app())))


@pytest.fixture(scope="module")
def commands(tree):
    return {path: it for path, it in tree.items() if not hasattr(it, "commands")}


def options(command):
    return {"--help", *(name for it in command.params for name in (*it.opts, *it.secondary_opts))}


def test_each_module_lists_its_commands():
    for names in COMMANDS.values():
        assert set(with_server_option(create_app(names[0])).commands) == set(names)


def test_the_manual_has_an_entry_for_each_command_and_no_other(commands):
    table = (TOP / "docs/cli.md").read_text().partition("| Command |")[2].partition("\n\n")[0]
    entries = re.findall(r"`([^`]+)`", " ".join(row.split("|")[1] for row in table.splitlines()[2:]))
    assert sorted(entries) == sorted(commands)


def test_each_command_has_examples_that_it_can_read(commands):
    for path, command in commands.items():
        own = re.findall(rf"patchhub {path}( .*|$)", command.epilog or "", re.MULTILINE)
        assert own, path
        for line in own:
            words = takewhile(lambda word: word not in {"|", ">"}, shlex.split(line, comments=True))
            _, rest, _ = command.make_parser(command.context_class(command)).parse_args(list(words))
            assert rest == [], (path, line)
        assert command.help, path
        assert [it.opts for it in command.params if it.opts[0].startswith("-") and not it.help] == [], path


def test_every_command_that_is_suggested_anywhere_exists(tree):
    files = [
        *TOP.glob("*.md"),
        *TOP.glob("docs/*.md"),
        *TOP.glob("patchhub/**/*.py"),
        *TOP.glob("patchhub/**/*.html"),
    ]
    suggested = r"(?:`|^|<code>|Next: |\bf?\")patchhub ([a-z]+)(?: ([a-z]+)\b)?([^`\"|#&<\n]*)"
    wrong = []
    for file in files:
        for found in re.finditer(suggested, file.read_text(), re.MULTILINE):
            first, second, rest = found.groups()
            if first not in tree and not found[0].startswith(("`", "<")):
                continue  # a sentence about patchhub
            path = f"{first} {second}" if second and hasattr(tree.get(first), "commands") else first
            if path not in tree or set(re.findall(r" (--[a-z][a-z0-9-]*)", rest)) - options(tree[path]):
                wrong.append(f"{file.name}: {found[0]}")
    assert wrong == []
