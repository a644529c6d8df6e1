"""`refresh --verify`: choose the patches for one build on this machine, and compile them."""

import platform
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from patchhub.builder import BuildConfig, SourceInfo
from patchhub.conditions.logic import at_version, given
from patchhub.conditions.syntax import ALWAYS, NEVER, Condition, axes_of
from patchhub.conditions.values import NONE
from patchhub.diff import MisfitError, Substitution, substitute
from patchhub.errors import InputError
from patchhub.packaging.carry import CarriedPatch
from patchhub.packaging.compiled import Compiled
from patchhub.packaging.compiling import CompileOptions, compile_patched
from patchhub.packaging.model import Definition
from patchhub.packaging.refresh.options import RefreshOptions
from patchhub.rebase.history.find_base import PatchInput
from patchhub.upstream.git.repo import Snapshot


def verify(
    definition: Definition,
    version: str,
    tree: Snapshot,
    steps: Sequence[CarriedPatch],
    asked: RefreshOptions,
    progress: Callable[[str], None],
) -> Compiled:
    """`tree` is the definition's source as the build has it. `steps` may hold other sources' patches too."""
    axes = asked.axes
    own = [it for it in steps if any(it.entry is entry for entry in definition.patches)]
    chosen = [it for it in own if holds(it.when, axes)]
    try:
        patches = canonical_patches(definition, version, tree, [it.new for it in chosen], axes)
    except MisfitError as error:
        return Compiled("untested", error.message)
    also = {path for it in chosen if not it.new for path in it.paths}
    options = replace(options_for(definition, version, asked), also=also)
    return replace(
        compile_patched(tree, patches, options, progress),
        patches=[it.entry.name for it in chosen if it.new],
        left_out=[it.entry.name for it in steps if it.new and it not in chosen],
    )


def options_for(definition: Definition, version: str, asked: RefreshOptions) -> CompileOptions:
    return CompileOptions(
        asked.axes,
        SourceInfo(definition.name, version, dependencies=tuple(definition.dependencies)),
        BuildConfig.model_validate(asked.recipe),
        absent=[
            *(it.path for it in definition.mounts),
            *(name for when, name in definition.other_sources if holds(when, asked.axes)),
        ],
        has_submodules=not (definition.source and definition.source.is_archive),
        budget_mb=asked.budget_mb,
    )


def canonical_patches(
    definition: Definition,
    version: str,
    tree: Snapshot,
    patches: Sequence[PatchInput | None],
    axes: Mapping[str, str],
) -> list[bytes]:
    """All that the build does to the source, as -p1 patches that fit exactly."""
    done = []
    for patch in filter(None, patches):
        try:
            found = patch.fit_on_base(tree)
        except MisfitError as error:
            error.message = f"{patch.name} fits only after a command that patchhub cannot follow."
            raise
        done.append(found.canonical)
        tree = tree.changed(found.after)
    return [*done, *_replacements(definition, version, tree, axes)]


def _replacements(
    definition: Definition, version: str, tree: Snapshot, axes: Mapping[str, str]
) -> Iterator[bytes]:
    """The texts that the definition replaces after the patches, where the new text is known."""
    for it in definition.replacements:
        if not it.is_early and holds(at_version(it.when, version, definition.scheme), axes):
            for rule in it.rules:
                if rule.old and rule.new is not None:
                    with suppress(MisfitError):  # the check of the texts reports that
                        done = substitute([Substitution(it.files, rule.old, rule.new)], tree, version=version)
                        tree = tree.changed(done.after)
                        yield from [done.canonical] if done.after else []


def holds(when: Condition, axes: Mapping[str, str]) -> bool:
    """On this machine. A switch that nobody gave is off."""
    left = given(when, {axis: _on_this_machine(axis) for axis in axes_of(when)} | dict(axes))
    if left not in {ALWAYS, NEVER}:
        raise InputError(f"`{left}` needs a more exact version.", hint="Give one such as --cuda 12.8.")
    return left == ALWAYS


def _on_this_machine(axis: str) -> str:
    arch = platform.machine()
    name = re.sub(r"[^a-z0-9]", "", axis.removeprefix("build-"))
    switches = {
        "linux",
        "unix",
        "gnu",
        "64bit",
        "littleendian",
        arch.replace("_", ""),
        arch.partition("_")[0],
    }
    if name.startswith("is") and name[2:] in switches:
        return "true"
    system = f"{arch}-linux"
    return {"os": "linux", "arch": arch, "system": system, "platform": system}.get(name, NONE)
