import pytest

from patchhub.errors import InputError
from patchhub.service.packages import search
from tests.kit import oven


def test_search_finds_a_patch_by_each_of_its_parts(database, cli, package, hub):
    cli.add("hot", b"Subject: Mend CVE-2031-1234\n\n" + package.diff(oven(s5='warm("Größe\\n")')))
    cli.add("shut", package.diff({"door.c": "int door = 0;\n"}), "--why", "It is 100% open.")

    def found(query):
        return [(hit.patch, hit.place, hit.excerpt) for hit in search.search(hub, query).patches]

    assert found("cve-2031-1234") == [("hot", "cve", "CVE-2031-1234")]
    assert found("oven DOOR.c") == [("shut", "file", "door.c")]
    assert found("0%") == [("shut", "description", "It is 100% open.")]
    assert found("größe\\n") == [("hot", "text", '+int shelf_5 = warm("Größe\\n");')]
    assert found("d__r") == found("door.c warm") == found("\0") == []
    first = search.search(hub, "oven", limit=1)
    rest = search.search(hub, "oven", after=first.next)
    assert [it.name for it in first.packages] == ["oven"]
    assert [hit.patch for hit in first.patches + rest.patches] == ["hot", "shut"]
    assert rest.next is None
    with pytest.raises(InputError):
        search.search(hub, " ")
