"""The package `oven` in each format. A Nix body starts at line 14, and a recipe's patches at line 7."""

from tests.nix.expressions import expression


def nix(body, version="2.0", name="oven", url=None):
    source = {"source": f'fetchurl {{ url = "{url}"; }}'} if url else {}
    return expression(body, version, **source).replace('pname = "oven"', f'pname = "{name}"')


def recipe(*lines, name="oven", url="https://example.org/oven-2.0.tar.gz"):
    listed = "".join(f"    - {it}\n" for it in lines)
    return f"package:\n  name: {name}\n  version: '2.0'\nsource:\n  url: {url}\n  patches:\n{listed}"


def makefile(name="oven", more=""):
    upper = name.upper()
    return f"{upper}_VERSION = 2.0\n{upper}_SITE = https://example.org\n{more}$(eval $(generic-package))\n"


def changelog(name="oven"):
    signature = " -- Test <test@example.org>  Mon, 05 Jan 2026 10:00:00 +0000"
    return f"{name} (2.0-1) unstable; urgency=medium\n\n  * Drop old.patch.\n\n{signature}\n"


def files(folder, patches, *names):
    return {f"{folder}/{it}.patch": patches[it] for it in names}
