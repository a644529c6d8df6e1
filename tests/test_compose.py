"""Quick checks of the Docker files. Bringing the stack up takes images, which these tests do not fetch."""

import json
import re
import tomllib
from pathlib import Path

import yaml

from patchhub.cli.main import create_app
from patchhub.cli.server_option import with_server_option
from patchhub.service.admin.doctor import SETTINGS

TOP = Path(__file__).parents[1]
COMPOSE = (TOP / "docker-compose.yml").read_text()
DOCKERFILE = (TOP / "Dockerfile").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


def test_every_command_and_setting_exists():
    lines = [SERVICES[it]["command"] for it in ("migrate", "server", "worker")]
    lines += [SERVICES["worker"]["healthcheck"]["test"][2:], json.loads(DOCKERFILE.rpartition("CMD")[2])]
    commands = with_server_option(create_app("")).commands
    for name, *options in lines:
        commands[name].make_context(name, options)
    assert set(re.findall(r"PATCHHUB_\w+", COMPOSE + DOCKERFILE)) <= SETTINGS.keys()


def test_no_password_has_a_default_and_only_the_server_has_a_port():
    assert set(re.findall(r"PASSWORD: \$\{POSTGRES_PASSWORD(..)", COMPOSE)) == {":?"}
    assert {name: it["ports"] for name, it in SERVICES.items() if "ports" in it} == {
        "server": ["${LISTEN:-127.0.0.1:8000}:8000"]
    }
    assert SERVICES["server"]["environment"]["PATCHHUB_HOSTS"].startswith("server,")


def test_only_the_workers_are_less_confined_and_none_is_root():
    assert re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE) == ["10001:10001"]
    for name in ("migrate", "server", "worker"):
        service = SERVICES[name]
        assert service["cap_drop"] == ["ALL"]
        assert service.keys().isdisjoint({"privileged", "cap_add", "user"})
        assert (service["security_opt"] == ["no-new-privileges:true"]) == (name != "worker")
    profile = json.loads((TOP / re.search(r"seccomp=(\S+)", COMPOSE)[1]).read_text())
    assert {"bpf", "keyctl", "userfaultfd"} <= {name for it in profile["syscalls"] for name in it["names"]}


def test_the_image_is_given_all_that_the_wheel_is_made_of_and_nothing_else():
    settings = tomllib.loads((TOP / "pyproject.toml").read_text())
    project, wheel = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {
        project["readme"],
        *project.get("license-files", ()),
        *wheel["packages"],
        *wheel["force-include"],
    }
    copied = {
        it for line in re.findall(r"^COPY (\w.*)", DOCKERFILE, re.MULTILINE) for it in line.split()[:-1]
    }
    first, *rules = (TOP / ".dockerignore").read_text().split()
    assert needed <= copied
    assert (first, {it[1:] for it in rules if it.startswith("!")}) == ("*", copied)
    assert all((TOP / it).exists() for it in copied)


def test_every_postgres_image_keeps_its_data_in_the_volume():
    database = SERVICES["database"]
    assert database["volumes"] == [f"database:{database['environment']['PGDATA']}"]
