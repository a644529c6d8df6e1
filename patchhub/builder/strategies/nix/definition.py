"""Evaluates a package's Nix definition, which is untrusted: a flake purely, a file in restricted mode."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from patchhub import settings
from patchhub.builder.config import BuildConfig, cache_key
from patchhub.builder.containers.base import ContainerRun, Exit
from patchhub.builder.disk import Stop
from patchhub.builder.strategies.nix import axes
from patchhub.builder.strategies.nix.host import SANDBOX, Host, last_error, options
from patchhub.errors import PatchhubError
from patchhub.files import digest

_OVERRIDE = Path(__file__).with_name("override.nix")
_OUR_ERROR = "patchhub: "  # the prefix of the errors that override.nix throws
_FLAKES = {"experimental-features": "nix-command flakes"}
_GUARDS = {
    "allow-import-from-derivation": "false",
    "allow-unsafe-native-code-during-evaluation": "false",
    "accept-flake-config": "false",
}
# With the flakes feature on, restricted mode would let `fetchTree` read any folder.
_RESTRICTED = {
    "restrict-eval": "true",
    "experimental-features": "",
    "extra-allowed-uris": "https://github.com/NixOS/ https://github.com/nixos/ https://nixos.org/channels/ "
    "https://channels.nixos.org/ https://releases.nixos.org/",
}
_NEXT_STEPS = {
    "allow-import-from-derivation": "Evaluation may not build: commit the generated file, and import that.",
    "URI '": "Add the address to `allowed-uris` in the worker's nix.conf, or name a flake.",
    "restricted mode": "A file may read only its own repository and NIX_PATH: move what it needs there.",
    "search path": "Set NIX_PATH for the worker.",
    "lock file": "Run `nix flake lock`, and commit the file.",
}


class DefinitionError(PatchhubError):
    """The definition gives no derivation that builds our source. This is not a patch's failure."""

    code = "nix-definition"


@dataclass(frozen=True)
class Derivation:
    """`version` and the number of `patches` are the definition's own. `folder` is where it builds."""

    drv: str
    tree: str
    folder: str
    version: str
    patches: int


@dataclass
class Definition:
    recipe: BuildConfig
    asked: Mapping[str, str]
    tmp: Path
    stop: Stop

    def identify(self) -> tuple[str, dict[str, str]]:
        """A key that changes with the definition and its inputs, and the versions that it builds with."""
        empty = self.tmp / "empty"
        empty.mkdir(exist_ok=True)
        ended = self._evaluate("facts.drv", empty)
        # The definition may read its source during evaluation, and so fail on an empty tree.
        if ended.code and _OUR_ERROR not in last_error(ended.log):
            other = self._evaluate("original", empty)
            ended = ended if other.code else other
        drv = self._value(ended)
        # Code for other versions does not show in this derivation, so hash the evaluated files too.
        files = map(Path, re.findall(r"^evaluating file '(/.*)'$", ended.log, re.MULTILINE))
        texts = sorted(digest(it.read_bytes().hex()) for it in files if it.is_file())
        key = cache_key("nix", drv, self._target, texts, _OVERRIDE.read_text(), sorted(self.asked.items()))
        return key, axes.input_versions(drv, self.references)

    def derive(self, tree: Path, version: str, salt: str = "") -> Derivation:
        """The derivation that builds this tree. A new `salt` forces a rebuild."""
        made = Derivation(**self._value(self._evaluate("facts", tree, version, salt)))
        inputs, original = self.references(made.drv), self._evaluate("originalSource", tree)
        replaced = set() if original.code else set(json.loads(original.report)) - {made.tree}
        if made.tree not in inputs or replaced & set(inputs):
            raise DefinitionError(
                f"{self.recipe.nix} still builds from its own source when `src` is overridden.",
                hint="Let it use $src or finalAttrs.src, not a `rec` or `let` binding.",
            )
        return made

    def references(self, drv: str) -> list[str]:
        return self._output(self._run(["nix-store", "--query", "--references", drv])).split()

    def by_hand(self, tree: Path, version: str) -> ContainerRun:
        """The command that reproduces the build."""
        features = options(_FLAKES) if self._target["flake"] else []
        argv = ["nix-build", str(_OVERRIDE), "-A", "derived", "--no-out-link", *SANDBOX, *features]
        return ContainerRun([*argv, *self._arguments(tree, version, "")], tree)

    @cached_property
    def _target(self) -> dict[str, Any]:
        place, _, attribute = self.recipe.nix.partition("#")
        names = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^."]+)', attribute)]
        target = {"system": Host().system(self.tmp, self.stop), "file": "", "flake": "", "attribute": names}
        if place.startswith("/") and "?" not in place:
            path = Path(place)
            if path.is_dir():
                path /= "flake.nix" if (path / "flake.nix").exists() else "default.nix"
            if not path.is_file():
                hint = "Name a Nix file or a flake that the worker can read."
                raise DefinitionError(f"The worker has no file {path}.", hint=hint)
            if path.name != "flake.nix":
                return target | {"file": str(path.resolve())}
            place = quote(str(path.parent.resolve()))
        return target | {"flake": self._lock_flake(place), "attribute": names or ["default"]}

    def _lock_flake(self, flake: str) -> str:
        argv = ["nix", *options(_FLAKES | _GUARDS), "flake", "metadata", "--json", "--refresh"]
        about = self._value(self._run([*argv, "--no-update-lock-file", "--no-write-lock-file", "--", flake]))
        locked = about["locked"]
        if "rev" in locked:
            return str(about["url"])
        pins = {name: locked[name] for name in ("dir", "narHash") if name in locked}
        return f"path:{about['path']}?{urlencode(pins, quote_via=quote, safe='/')}"

    def _arguments(self, tree: Path, version: str, salt: str) -> list[str]:
        request = self._target | axes.arguments(self.asked) | {"version": version, "salt": salt}
        text = json.dumps(request, ensure_ascii=False)
        return ["--argstr", "request", text, "--argstr", "source", str(tree)]

    def _evaluate(self, attribute: str, tree: Path, version: str = "", salt: str = "") -> Exit:
        argv = ["nix-instantiate", "--eval", "--strict", "--json", "--read-write-mode", *options(_GUARDS)]
        if self._target["flake"]:
            hashed = self._output(self._run(["nix", *options(_FLAKES), "hash", "path", str(tree)]))
            argv += [*options(_FLAKES | {"pure-eval": "true"}), "--argstr", "hash", hashed.strip()]
        else:
            search = re.split(r":(?!//)", os.environ.get("NIX_PATH", ""))
            own = [f"patchhub-definition={_readable(Path(self._target['file']))}", f"patchhub-tree={tree}"]
            argv += ["-v", *options(_RESTRICTED)]
            argv += (it for path in search + own if path for it in ("-I", path))
        code = ["-E", _OVERRIDE.read_text(), "-A", attribute]
        return self._run([*argv, *code, *self._arguments(tree, version, salt)])

    def _run(self, argv: Sequence[str]) -> Exit:
        ended = Host().run(ContainerRun(argv, self.tmp, self.recipe.limits), self.tmp, self.stop)
        if ended.exceeded:
            hint = "Raise that in the recipe if it is too low."
            message = f"The evaluation of {self.recipe.nix} was stopped at {ended.exceeded}."
            raise DefinitionError(message, hint=hint)
        return ended

    def _output(self, ended: Exit) -> str:
        if not ended.code:
            return ended.report
        cause = last_error(ended.log)
        if cause.startswith(_OUR_ERROR):
            hint = f"{cause.partition(' ')[2]}."
            raise DefinitionError(f"{self.recipe.nix} cannot be the build.", hint=hint)
        steps = (step for sign, step in _NEXT_STEPS.items() if sign in cause)
        hint = next(steps, "Correct the definition, or the recipe's `nix`.")
        raise DefinitionError(f"Nix cannot evaluate {self.recipe.nix}: {cause}.", hint=hint)

    def _value(self, ended: Exit) -> Any:  # noqa: ANN401
        return json.loads(self._output(ended))


def _readable(file: Path) -> Path:
    """The folder that evaluation may read: the file's repository or folder, unless that has private files."""
    private = [settings.home().resolve()]
    with suppress(RuntimeError):
        private.append(Path.home().resolve())
    tops = [folder for folder in file.parents if (folder / ".git").exists()][:1]
    safe = (it for it in (*tops, file.parent) if not any(own.is_relative_to(it) for own in private))
    return next(safe, file)
