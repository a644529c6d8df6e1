import pytest

from tests.kit import oven


@pytest.fixture
def series(upstream, tmp_path):
    """For 1.0. In 2.0 `moved` needs new context and `taken` is upstream; 3.0 rewrites the files."""
    upstream.commit(oven() | {"door.c": "int door = 1;\n", "lamp.c": "int lamp = 1;\n"}, tag="v1.0")
    patches = {
        "moved": upstream.diff(oven(s3=33)),
        "taken": upstream.diff(oven(s14=41)),
        "door": b"Subject: Shut the door\n\n" + upstream.diff({"door.c": "int door = 0;\n"}),
    }
    upstream.commit(oven(s14=41, s5=55), tag="v2.0")
    upstream.commit({"oven.c": "void bake(void);\n", "door.c": "void shut(void);\n"}, tag="v3.0")
    folder = tmp_path / "patches"
    folder.mkdir()
    for name, data in patches.items():
        (folder / f"{name}.patch").write_bytes(data)
    (folder / "series").write_text("moved.patch\ntaken.patch\ndoor.patch\n")
    return folder


@pytest.fixture
def refresh(cli, upstream, series):
    def run(onto, *options, code=0):
        repo = ("--repo", upstream.path, "--from", "1.0")
        return cli.json("refresh", series, *repo, "--onto", onto, *options, code=code)

    return run
