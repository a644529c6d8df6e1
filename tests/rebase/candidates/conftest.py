import pytest

from tests.rebase.candidates.kit import NEW, OLD, PATCHED


@pytest.fixture
def rebase(cli, upstream, tmp_path):
    """Rebase a patch of one file that upstream rewrote. It gives the answer and the proposed file."""

    def run(resolver, *options, path="oven.c"):
        if not upstream.git("tag"):
            upstream.commit({path: OLD}, tag="v1.0")
            (tmp_path / "fix.patch").write_bytes(upstream.diff({path: PATCHED}))
            upstream.commit({path: NEW}, tag="v2.0")
        (out := tmp_path / "out.patch").unlink(missing_ok=True)
        place = ("--repo", upstream.path, "--from", "v1.0", "--onto", "v2.0", "--output", out)
        options += ("--resolver", resolver) if resolver else ()
        answer = cli.json("rebase", tmp_path / "fix.patch", *place, *options, code=1)
        if not (out.exists() and out.stat().st_size):
            return answer, None
        upstream.git("apply", str(out))
        text = (upstream.path / path).read_text()
        upstream.git("checkout", "-q", "-f")
        return answer, text

    return run
