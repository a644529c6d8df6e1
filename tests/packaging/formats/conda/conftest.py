import re
from textwrap import dedent

import pytest

from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import adapter_for


class Feedstock:
    """A recipe, with an empty file for each patch that it spells out."""

    def __init__(self, root):
        self.root, self.folder = root, root / "recipe"
        self.folder.mkdir(parents=True)

    def write(self, name, text, *patches):
        self.file = self.folder / name
        self.file.write_bytes(dedent(text).lstrip("\n").encode())
        for patch in (*re.findall(r"(?<![\w.}-])\w[\w.-]*\.patch", text), *patches):
            (self.folder / patch).touch()
        return self

    @property
    def adapter(self):
        return adapter_for(self.root, PackageFiles())

    def read(self):
        return self.adapter.read_main(self.file).definitions

    def conditions(self):
        return {entry.path.name: str(entry.when) for it in self.read() for entry in it.patches}


@pytest.fixture
def feedstock(tmp_path):
    return Feedstock(tmp_path / "oven-feedstock")
