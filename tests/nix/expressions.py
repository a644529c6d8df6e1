"""Nix expressions for the package `oven`."""

from patchhub.packaging.formats.nix.reading import read_path
from patchhub.packaging.formats.nix.syntax import NixFiles

SOURCE = 'fetchFromGitHub { owner = "bakery"; repo = "oven"; tag = "v${finalAttrs.version}"; }'
ANY_PATCH = b"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+new @tool@\n"


def expression(body, version="1.0", source=SOURCE):
    return f"""{{
  lib,
  stdenv,
  fetchFromGitHub,
  fetchpatch,
  cudaPackages,
  kernel,
  cudaSupport ? false,
}}:
stdenv.mkDerivation (finalAttrs: {{
  pname = "oven";
  version = "{version}";
  src = {source};
{body}
}})
"""


def write(folder, text, **patches):
    """default.nix, and NAME.patch for each keyword."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in patches.items():
        (folder / f"{name}.patch").write_bytes(data)
    (folder / "default.nix").write_bytes(text.encode())
    return folder / "default.nix"


def reading(folder, text):
    """With a.patch to f.patch beside it."""
    return read_path(write(folder, text, **dict.fromkeys("abcdef", ANY_PATCH)), NixFiles())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
