"""A packaging repository in four formats, whose packages all patch the one upstream."""

from tests.kit import oven
from tests.support import GitRepo

NIX = """{{ stdenv, fetchgit }}:
stdenv.mkDerivation rec {{
  pname = "{name}";
  version = "{version}";
  src = fetchgit {{ url = "{url}"; rev = "v${{version}}"; hash = ""; }};
  patches = [ {patches} ];
}}
"""
CONDA = """package:
  name: {name}
  version: "{version}"
source:
  git_url: {url}
  git_rev: v{version}
  patches:
    - hot.patch
"""
BUILDROOT = """{prefix}_VERSION = {version}
{prefix}_SITE = {url}
{prefix}_SITE_METHOD = git
$(eval $(generic-package))
"""
CHANGELOG = """{name} ({version}-1) unstable; urgency=low

  * Bake.

 -- A <a@b.test>  Mon, 01 Jan 2024 00:00:00 +0000
"""


class Tree(GitRepo):
    def __init__(self, path, upstream):
        super().__init__(path)
        self.upstream = upstream
        upstream.commit(oven(), tag="v1.0")
        self.hot, self.cold = upstream.diff(oven(s5=50)), upstream.diff(oven(s25=250))
        self.new_file = upstream.diff({"door.c": "int door;\n"})

    def nix(self, name="oven", version="1.0", url=None, folder=None, **patches):
        """The files of a package. By default it has the patch `hot`; None deletes a patch."""
        patches, folder = patches or {"hot": self.hot}, folder or f"pkgs/{name}"
        listed = " ".join(f"./{it}.patch" for it, data in patches.items() if data)
        text = NIX.format(name=name, version=version, url=url or self.upstream.path, patches=listed)
        return {f"{folder}/package.nix": text} | {
            f"{folder}/{it}.patch": data for it, data in patches.items()
        }

    def conda(self, name):
        text = CONDA.format(name=name, version="1.0", url=self.upstream.path)
        return {f"recipes/{name}/meta.yaml": text, f"recipes/{name}/hot.patch": self.hot}

    def buildroot(self, name, version="v1.0"):
        text = BUILDROOT.format(prefix=name.upper(), version=version, url=self.upstream.path)
        return {f"package/{name}/{name}.mk": text, f"package/{name}/0001-hot.patch": self.hot}

    def debian(self, name):
        files = {
            "changelog": CHANGELOG.format(name=name, version="1.0"),
            "control": f"Source: {name}\n",
            "watch": f"version=4\nopts=mode=git file://{self.upstream.path} refs/tags/v(.+)\n",
            "patches/series": "hot.patch\n",
            "patches/hot.patch": self.hot,
        }
        return {f"{name}/debian/{path}": data for path, data in files.items()}

    def link(self, path, target):
        (self.path / path).unlink(missing_ok=True)
        (self.path / path).symlink_to(target)
        self.commit({})
