"""The commands that change a package's source before its patches are applied."""

import re
from collections.abc import Iterator

from patchhub.packaging.formats.buildroot.makefile import Assignment
from patchhub.packaging.formats.buildroot.variables import Variables, prefix_of
from patchhub.packaging.model import Preparation

_PATH = re.compile(r"\$\((?:@D|\w+(?<!_DL)_DIR)\)(?:/([^\s;)'\"]*))?")
_ONLY_UNPACKS = re.compile(r"(?:\$\(Q\)|@)?(?:\$\(UNZIP\)|unzip|mv|rmdir|rm|mkdir)\s[^;|&]*")
_CONVERTS = re.compile(r"(?:\S*/)?(dos2unix|unix2dos)(?: \$\(@D\)/[^\s$;|&]+)+")
_DROPS_CR = re.compile(r"""\$\(SED\) (['"])s/\\r(?:\$\$)?//g?\1(?: \$\(@D\)/[^\s$;|&]+)+""")


def preparations(variables: Variables, name: str, file: str) -> Iterator[Preparation]:
    known, prefix = variables.makefile.assignments, prefix_of(name)
    for it in known.get(f"{prefix}_EXTRACT_CMDS", ()):
        for command in it.text.splitlines():
            if not _ONLY_UNPACKS.fullmatch(command):
                yield from _command(command, it, file, is_certain=not it.guards)
    lists = (
        f"{host}{prefix}_{step}_HOOKS" for step in ("POST_EXTRACT", "PRE_PATCH") for host in ("", "HOST_")
    )
    hooks = {hook: it for each in lists for it in known.get(each, ()) for hook in it.text.split()}
    for hook, added in hooks.items():
        if hook not in known:
            yield Preparation("unknown", ("*",), file, added.line)
        for it in known.get(hook, ()):
            for command in it.text.splitlines():
                yield from _command(command, it, file, is_certain=not (it.guards or added.guards))


def _command(command: str, where: Assignment, file: str, *, is_certain: bool) -> Iterator[Preparation]:
    if command.startswith("#"):
        return
    paths = [re.sub(r"[${].*", "*", it).rstrip("/") or "*" for it in _PATH.findall(command)]
    files, converts = tuple(paths or ["*"]), _CONVERTS.fullmatch(command)
    if is_certain and (converts or _DROPS_CR.fullmatch(command)):
        is_to_dos = converts and converts[1] == "unix2dos"
        yield Preparation("unix2dos" if is_to_dos else "dos2unix", files, file, where.line)
    else:
        yield Preparation("unknown", files, file, where.line)
