"""The package's real derivation, built from our tree in Nix's sandbox."""

import re
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from patchhub.builder import diagnostics, disk
from patchhub.builder.attempt import Attempt
from patchhub.builder.config import BuildConfig
from patchhub.builder.containers.base import Container, Exit
from patchhub.builder.containers.choice import Containers
from patchhub.builder.containers.streams import Reader
from patchhub.builder.coverage.marks import MarkReader, add_marks
from patchhub.builder.languages import is_c_family
from patchhub.builder.outcome import Diagnostic
from patchhub.builder.steps import BuildStep, prompt
from patchhub.builder.strategies.base import Strategy
from patchhub.builder.strategies.nix import axes
from patchhub.builder.strategies.nix.definition import Definition, DefinitionError, Derivation
from patchhub.builder.strategies.nix.host import SANDBOX, Host, last_error
from patchhub.builder.toolchains.model import Toolchain, check_budget
from patchhub.builder.toolchains.provision import Provisioner
from patchhub.builder.workspace import Workspace
from patchhub.diff.tree import EXECUTABLE, File, Files

_NAME = "The derivation"
_NIX_LINES = r"^(error:|warning:|building '|this derivation|  /\S+\.drv$|       (Reason|Output paths):).*\n?"
_QUOTED_MARK = r'#pragma message "\w+"'
_NEVER_BEGAN = re.compile(
    r"executing '/[^']*': (No such file|Exec format|Permission)[\w ]*|while setting up the build environment"
)


class NixStrategy(Strategy):
    def toolchain(self, axes: Mapping[str, str], recipe: BuildConfig, provisioner: Provisioner) -> Toolchain:  # noqa: ARG002
        with tempfile.TemporaryDirectory(prefix="patchhub-") as tmp:
            return _toolchain(Definition(recipe, axes, Path(tmp).resolve(), disk.Stop()))

    def container(self, toolchain: Toolchain, containers: Containers) -> Container:  # noqa: ARG002
        return Host()

    def run(self, attempt: Attempt) -> None:
        job, stop, tmp = attempt.job, attempt.runner.stop, attempt.scratch()
        definition = Definition(job.recipe, job.toolchain.asked, tmp, stop)
        version = job.release.version if job.release.version[:1].isdigit() else ""
        Host().require_sandbox(tmp, stop)
        try:
            tree = _tree(attempt, job.changes)
            attempt.say(f"evaluating {job.recipe.nix}")
            made = definition.derive(tree.root, version)
            if _toolchain(definition).key != job.toolchain.key:
                attempt.add_error(f"{job.recipe.nix} changed during the run. Run it again.")
                return
            _note_changes(attempt, made, version)
            _prepare(attempt, made)
            step = _build(attempt, made, tree)
            attempt.steps.append(replace(step, run=definition.by_hand(tree.root, version)))
            attempt.depth = "build"
            if not (step.code or step.trouble):
                _cover(attempt, definition, tree, version)
                others = {path for path in attempt.present if not is_c_family(path)}
                if others and (attempt.read or _needs_source(attempt, definition, version)):
                    attempt.read |= others
        except DefinitionError as error:
            attempt.add_error(str(error))


@dataclass
class _Edited:
    """A reader that gets the log with some of it replaced."""

    reader: Reader
    edits: Mapping[str, str]

    def add(self, data: bytes) -> None:
        text = data.decode()
        for form, new in self.edits.items():
            text = re.sub(form, new, text, flags=re.MULTILINE)
        self.reader.add(text.encode())


def _toolchain(definition: Definition) -> Toolchain:
    key, present = definition.identify()
    axes.require(definition.asked, present, definition.recipe.nix)
    return Toolchain(key=key, asked=dict(definition.asked), axes=present)


def _tree(attempt: Attempt, changes: Files) -> Workspace:
    return attempt.pristine.changed(changes, attempt.scratch(), writable=True)


def _note_changes(attempt: Attempt, made: Derivation, version: str) -> None:
    if made.patches:
        attempt.notes.append(f"The series took the place of the definition's own patches ({made.patches}).")
    if version and made.version not in {"", version}:
        attempt.notes.append(f"The definition is written for version {made.version}.")


def _realise(attempt: Attempt, words: Sequence[str], *readers: Reader) -> Exit:
    """Run `nix-store --realise`. The outputs are garbage collector roots until the job ends."""
    runner, tmp = attempt.runner, attempt.scratch()
    run = runner.describe((), Workspace(tmp, (), {}), cores=runner.limits.cores)
    share = ["--max-jobs", "1", "--cores", str(run.limits.cores)]
    argv = ["nix-store", "--realise", *SANDBOX, *share, "--add-root", str(tmp / "root"), "--indirect", *words]
    show = runner.show if readers else lambda _: None
    with runner.capacity.reserve(run.limits.cores, run.limits.memory_mb, runner.stop):
        return Host().run(replace(run, argv=argv), tmp, runner.stop, *readers, show=show)


def _prepare(attempt: Attempt, made: Derivation) -> None:
    """Build the dependencies first, so that their failure is not taken for the package's."""
    plan = _realise(attempt, ["--dry-run", made.drv]).log
    if size := re.search(r"\(([\d.]+) ([MG])iB download", plan):
        check_budget(float(size[1]) * {"M": 1, "G": 1024}[size[2]], attempt.job.budget_mb)
    if not (lacking := [it for it in re.findall(r"^  (/\S+)$", plan, re.MULTILINE) if it != made.drv]):
        return
    attempt.say("getting the derivation's dependencies")
    ended = _realise(attempt, lacking, attempt.log)
    if ended.exceeded:
        hint = "Raise that in the recipe, or build them once with Nix."
        raise DefinitionError(f"The derivation's dependencies were stopped at {ended.exceeded}.", hint=hint)
    if ended.code:
        first = re.search(r"^error:.*(\n {2,}.*)*", ended.log, re.MULTILINE)
        raise DefinitionError(
            f"Nix could not get a dependency: {last_error(first[0] if first else ended.log)}.",
            hint="Correct it in the definition, or check the worker's network and substituters.",
        )


def _build(attempt: Attempt, made: Derivation, tree: Workspace) -> BuildStep:
    attempt.say("building the derivation")
    attempt.log.add(prompt(["nix-store", "--realise", made.drv]))
    scan = diagnostics.Scan(str(Path(diagnostics.SOURCE, made.folder)))
    edits = {_NIX_LINES: "", rf"(/build/source|{re.escape(made.tree)})/": f"{diagnostics.SOURCE}/"}
    ended = _realise(attempt, [made.drv], attempt.log, _Edited(scan, edits))
    errors, machine = scan.end()
    step = BuildStep(_NAME, None, ended.code, (), phase="build")
    if ended.exceeded:
        trouble = f"{_NAME} was stopped at {ended.exceeded}. Raise that in the recipe if it is too low."
        return replace(step, trouble=trouble)
    if not ended.code:
        if not ended.log.strip():
            attempt.log.add(b"Nix has built this derivation before.\n")
        return step
    never = _NEVER_BEGAN.search(ended.log)
    cause = never[0] if never and never[1] else last_error(ended.log)
    if never or f"building '{made.drv}'" not in ended.log:
        trouble = f"Nix could not start the build: {cause}. Check the definition and the worker's nix.conf."
        return replace(step, trouble=trouble, phase="dependencies")
    is_stopped = re.search(r"signal (1|2|9|15)\b|exit code 1(37|43)\b|timed out|killed|disk space", cause)
    if machine or is_stopped or made.tree.rpartition("/")[0] not in cause:
        trouble = f"{_NAME} failed for a reason outside the source ({machine or cause}). Check the worker."
        return replace(step, trouble=trouble)
    return replace(step, errors=tuple(_locate(error, made, tree) for error in errors))


def _locate(error: Diagnostic, made: Derivation, tree: Workspace) -> Diagnostic:
    """CMake and Meson compile in a folder of their own, one below where the build began."""
    file = str(Path(made.folder, error.file.lstrip("/").rpartition(f"{diagnostics.SOURCE}/")[2]))
    is_found = error.file not in tree.files and file in tree.files
    return error.model_copy(update={"file": file}) if is_found else error


def _needs_source(attempt: Attempt, definition: Definition, version: str) -> bool:
    """Whether the derivation fails on an empty source. If it does not, its success checked nothing."""
    try:
        empty = definition.derive(attempt.scratch(), version)
    except DefinitionError:  # it reads its source while it is evaluated
        return True
    if _realise(attempt, [empty.drv]).code:
        return True
    attempt.notes.append("The derivation also builds without any source.")
    return False


def _cover(attempt: Attempt, definition: Definition, tree: Workspace, version: str) -> None:
    """Builds marked copies of the C-family files, whose marks the compiler prints as it reads them."""
    marks = {
        path: add_marks(path, data, attempt.changed.get(path, ()), whole=True)
        for path in attempt.present
        if is_c_family(path) and path not in tree.links and (data := tree.read(path)) is not None
    }
    if not marks:
        return
    copies = {
        path: File(it.data, EXECUTABLE) if (tree.root / path).stat().st_mode & 0o100 else File(it.data)
        for path, it in marks.items()
    }
    # The salt forces a rebuild: the log of a result that is already in the store may be gone.
    marked = _tree(attempt, {**attempt.job.changes, **copies})
    made = definition.derive(marked.root, version, salt=uuid.uuid4().hex)
    _prepare(attempt, made)
    attempt.say("building once more, to see which lines reach the compiler")
    shown, scan = MarkReader(), diagnostics.Scan()
    ended = _realise(attempt, [made.drv], _Edited(shown, {_QUOTED_MARK: ""}), scan)
    for path, it in marks.items():
        if it.whole in shown.marks:
            attempt.read.add(path)
            attempt.missed[path] = it.missed(shown.marks)
    is_whole = all(path in attempt.read and not attempt.missed[path] for path in marks)
    if not is_whole and (trouble := ended.exceeded or (ended.code and scan.end()[1])):
        hint = "Check the worker and the limits."
        attempt.add_error(f"The build with marked lines was stopped ({trouble}). {hint}", "build")
    elif not is_whole and ended.code:
        attempt.notes.append("A second build, with marks on those lines, failed before reaching them.")
