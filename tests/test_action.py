"""The GitHub Action: actionlint reads it, and its steps run as a runner would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.conda import Conda
from tests.builder import kit
from tests.kit import oven
from tests.support import GitRepo

TOP = Path(__file__).parents[1]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
INSTALL, RUN = ACTION["runs"]["steps"]


@pytest.mark.downloads
def test_actionlint_accepts_the_action_and_the_examples(tmp_path):
    conda = Conda(Cache(kit.CACHE), print)
    tools = conda.layer(conda.lock(["actionlint", "shellcheck"]), "/opt/actionlint") / "bin"
    folder = GitRepo(tmp_path / "user").path / ".github/workflows"
    folder.mkdir(parents=True)
    shutil.copy(TOP / "action.yml", tmp_path / "user")
    for example in TOP.glob("examples/workflows/*.yml"):
        (folder / example.name).write_text(example.read_text().replace("your-org/patchhub@main", "./"))
    # actionlint reads an action's inputs and outputs, but not its steps. So they get a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: it["value"] for name, it in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "steps": [INSTALL, RUN], "outputs": outputs}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (folder / "steps.yml").write_text(yaml.safe_dump(steps))

    def lint():
        command = [tools / "actionlint", "-shellcheck", tools / "shellcheck"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    assert (done := lint()).returncode == 0, done.stdout + done.stderr
    subprocess.run([tools / "shellcheck", TOP / "tools/action.sh"], check=True)
    (folder / "check.yml").write_text((folder / "check.yml").read_text().replace("since:", "snice:"))
    assert "snice" in lint().stdout


def test_each_input_reaches_the_script_only_through_the_environment():
    assert ["${{" in it["run"] for it in (INSTALL, RUN)] == [False, False]
    assert list(RUN["env"].values()) == [f"${{{{ inputs.{it} }}}}" for it in ACTION["inputs"]]


@pytest.fixture
def workspace(tmp_path, upstream):
    upstream.commit(oven(), tag="v1.0")
    folder, patches = GitRepo(tmp_path / "workspace"), {"hot": oven(s3=99), "taken": oven(s14=41)}
    listed = {f"-$(touch x) y/{name}.patch": upstream.diff(files) for name, files in patches.items()}
    folder.commit({**listed, "-$(touch x) y/series": "hot.patch\ntaken.patch\n"})
    upstream.commit(oven(s14=41), tag="v2.0")
    return folder


@pytest.fixture
def step(tmp_path, workspace, upstream):
    def run(step, **given):
        inputs = {name: it["default"] for name, it in ACTION["inputs"].items()}
        inputs |= {"path": "-$(touch x) y", "repo": f"{upstream.path}\n", **given}
        env = {name: inputs[it.split(".")[1].split()[0]] for name, it in step.get("env", {}).items()}
        env |= {"GITHUB_ACTION_PATH": str(TOP), "RUNNER_TEMP": str(tmp_path)}
        env |= {f"GITHUB_{it}": str(tmp_path / it) for it in ("OUTPUT", "STEP_SUMMARY")}
        (tmp_path / "OUTPUT").write_text("")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            command, cwd=workspace.path, env=os.environ | env, capture_output=True, text=True, check=False
        )
        assert done.stderr == ""
        outputs = dict(it.split("=", 1) for it in (tmp_path / "OUTPUT").read_text().splitlines())
        commands = re.sub(r"(?ms)^::stop-commands::(\w+)\n.*?^::\1::\n", "", done.stdout)
        return done.returncode, outputs, commands

    return run


@pytest.fixture
def installed(tmp_path):
    (tmp_path / "patchhub-action").mkdir()
    (tmp_path / "patchhub-action/venv").symlink_to(sys.prefix)


@pytest.mark.downloads
def test_the_action_installs_itself_and_annotates(step, workspace):
    assert step(INSTALL)[0] == 0
    code, outputs, log = step(RUN)
    assert (code, outputs) == (1, {"exit-code": "1"})
    assert log.startswith("::error file=-$(touch x) y/series,line=2,title=patchhub%3A upstreamed::")
    assert workspace.git("status", "--short") == ""


def test_the_action_refreshes(step, installed, workspace, tmp_path):
    code, outputs, log = step(RUN, command="refresh", onto="2.0")
    assert (code, log) == (0, "")
    assert (workspace.path / "-$(touch x) y/series").read_text() == "hot.patch\n"
    assert (
        "upstreamed" in Path(outputs["summary-file"]).read_text() == (tmp_path / "STEP_SUMMARY").read_text()
    )


@pytest.mark.parametrize(
    "given", [{"since": "x; touch x\n::notice::x"}, {"strict": "yes"}, {"command": "serve"}]
)
def test_a_bad_input_stays_text(step, installed, workspace, given):
    code, outputs, log = step(RUN, **given)
    assert (code, outputs, "::notice" in log) == (2, {"exit-code": "2"}, False)
    assert workspace.git("status", "--short") == ""
