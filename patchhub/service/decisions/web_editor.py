"""Resolve a conflict in the browser: split changed files into editable texts, and apply the edits."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import mode

from patchhub.diff.line_diff import edits
from patchhub.diff.paths import require_safe
from patchhub.diff.rendering import is_binary
from patchhub.diff.tree import SYMLINK, File, Files
from patchhub.errors import InputError, StaleError
from patchhub.files import digest
from patchhub.rebase.code.syntax import syntax_error
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import PatchView, patch_view
from patchhub.service.decisions import work_tree
from patchhub.service.decisions.review import Decision, positions_of
from patchhub.service.packages.mounts import Mount
from patchhub.service.patches.series import Series
from patchhub.service.patches.series_loader import open_series
from patchhub.service.patches.verdicts import VerdictMaker
from patchhub.upstream.git.worktree import refuse_markers

_CONTEXT = 6
_MOST_PARTS = 50
"""A file with more parts is edited whole."""
_MOST_LINES = 2000
"""A longer part slows the browser, so it is shown only if it has a conflict or was asked for."""
_MARKER, _END = b"<<<<<<< upstream", b">>>>>>> with the patch"


@dataclass(frozen=True)
class Part:
    """Some lines of a file. Lines end as a browser sees them: also at a lone CR."""

    path: str
    start: int
    lines: Sequence[bytes]
    encoding: str

    @property
    def key(self) -> str:
        return digest(self.path, self.start)[:16]

    @property
    def in_conflict(self) -> bool:
        return any(line.startswith(_MARKER) for line in self.lines)

    @property
    def text(self) -> str:
        return b"".join(self.lines).decode(self.encoding).replace("\r\n", "\n").replace("\r", "\n")

    def encode_edit(self, text: str) -> bytes:
        """The edited text as bytes. Unchanged lines keep their bytes, and edited lines their line endings.

        The last line gets no newline only if the file had none and none was typed.
        """
        if text == self.text:
            return b"".join(self.lines)
        try:
            new = text.encode(self.encoding).splitlines()
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path} is not in UTF-8, and cannot hold {error.object[error.start]!r}.",
                hint="Leave that out, or use `patchhub edit`.",
            ) from None
        old = [it.rstrip(b"\r\n") for it in self.lines]
        ends = [line[len(bare) :] for line, bare in zip(self.lines, old, strict=True)]
        usual = mode([*filter(None, ends)] or [b"\n"])
        # Deleting a marker that ends the file leaves a line end that nobody typed.
        stays_open = ends[-1:] == [b""] and (old[-1] == _END or not text.endswith("\n"))
        for edit in reversed(edits(old, new)):
            if edit.a_end - edit.a_start != edit.b_end - edit.b_start:
                ends[edit.a_start : edit.a_end] = [usual] * (edit.b_end - edit.b_start)
        ends = [end or usual for end in ends]
        if stays_open and ends:
            ends[-1] = b""
        return b"".join(line + end for line, end in zip(new, ends, strict=True))


@dataclass(frozen=True)
class EditorForm:
    package: str
    patch: PatchView
    version: str
    verdict: int | None
    stamp: str
    """A hash of everything that the parts were made from."""
    status: str
    reason: str
    parts: list[Part]
    kept: list[str]
    """Changed files that are not shown in full: deleted, binary, symlinks, very long, or mode changes."""
    homeless: list[dict[str, object]]
    tree: Mount
    tree_stamp: str
    before: Files
    pending: Files


def _encoding(data: bytes) -> str:
    try:
        data.decode()
    except UnicodeDecodeError:
        return "latin-1"
    return "utf-8"


def _parts(path: str, old: File | None, new: File, *, whole: bool) -> Iterator[Part]:
    lines, spans, encoding = new.data.splitlines(keepends=True), list[tuple[int, int]](), _encoding(new.data)
    if old and not whole:
        changed = [(it.b_start, it.b_end) for it in edits(old.data.splitlines(keepends=True), lines)]
        starts, ends = ([n for n, it in enumerate(lines) if it.startswith(mark)] for mark in (_MARKER, _END))
        for start, end in sorted([*changed, *zip(starts, ends, strict=False)]):
            if spans and start - _CONTEXT <= spans[-1][1]:
                spans[-1] = (spans[-1][0], max(spans[-1][1], end + _CONTEXT))
            else:
                spans.append((max(start - _CONTEXT, 0), end + _CONTEXT))
    for start, end in spans if 0 < len(spans) <= _MOST_PARTS else [(0, len(lines))]:
        yield Part(path, start, lines[start:end], encoding)


def _is_text(file: File) -> bool:
    return not (is_binary(file) or file.mode == SYMLINK)


def _open_file(tree: Mount, path: str) -> File | None:
    """A file that was asked for, as the patch leaves it."""
    if not tree.to_repo({require_safe(path): None}):
        raise InputError(f"{path} lies outside {tree.path}.", hint="Name a file of the patch's source.")
    file = tree.read(path)
    if file and not _is_text(file):
        raise InputError(f"{path} is binary, or a link.", hint="Use `patchhub edit`.")
    if not file and any(it.startswith(f"{path}/") or path.startswith(f"{it}/") for it in tree.paths()):
        raise InputError(f"{path} is a folder, or lies below a file.", hint="Name a file.")
    return file


def _present_verdict(series: Series, patch_name: str, verdict_id: int | None) -> int | None:
    """A page's link may be older than someone's decision. It then leads to the verdict that followed."""
    steps = [it.step for it in positions_of(series, patch_name)]
    ids = [step.verdict.id for step in sorted(steps, key=lambda it: not it.stuck) if step.verdict]
    return verdict_id if verdict_id is None or verdict_id in ids else next(iter(ids), None)


def open_editor(
    hub: Hub, name: str, patch_name: str, version: str, verdict_id: int | None, whole: Collection[str] = ()
) -> EditorForm:
    """The files in `whole` are shown in full, also where the patch does not touch them yet."""
    with LoadedPackage.to_change(hub, name) as project:
        series = open_series(project, version, {})
        position = work_tree.editable(series, patch_name, _present_verdict(series, patch_name, verdict_id))
        step, question = position.step, series.verdict_input(position.step.patch, position.earlier)
        tree, outcome = question.tree, VerdictMaker(project).outcome(question)
        pending = dict(outcome.marked if outcome.status == "conflict" else outcome.after)
        pending = work_tree.without_gone_files(pending, outcome, tree)
        pending |= {path: _open_file(tree.changed(pending), path) for path in whole}
        before = {path: tree.read(path) for path in pending}
        homeless = work_tree.homeless_hunks(outcome, tree)
    parts = [
        part
        for path, file in sorted(pending.items())
        if path in whole or (file and file.data and _is_text(file))
        for part in _parts(path, before[path], file or File(b""), whole=path in whole)
    ]
    long = [it for it in parts if len(it.lines) > _MOST_LINES and not (it.in_conflict or it.path in whole)]
    parts = [part for part in parts if part not in long]
    release, shown = (
        work_tree.stamp_of(series, position),
        {it.path for it in parts} - {it.path for it in long},
    )
    return EditorForm(
        project.name,
        patch_view(step.patch),
        series.release.version,
        step.verdict.id if step.verdict else None,
        digest(release, [(part.key, part.text) for part in parts]),
        step.status,
        step.reason,
        sorted(parts, key=lambda part: not part.in_conflict),
        [path for path, file in pending.items() if path not in shown and file != before[path]],
        homeless,
        tree,
        release,
        before,
        pending,
    )


def _apply_edits(at: EditorForm, texts: Mapping[str, str]) -> Files:
    """A file whose text was emptied is deleted."""
    files = dict(at.pending)
    for path in {part.path for part in at.parts}:
        file = files[path] or replace(at.before[path] or File(b""), data=b"")
        lines = file.data.splitlines(keepends=True)
        for part in sorted((it for it in at.parts if it.path == path), key=lambda it: -it.start):
            lines[part.start : part.start + len(part.lines)] = [part.encode_edit(texts[part.key])]
        if (data := b"".join(lines)) != file.data:
            files[path] = replace(file, data=data) if data else None
    return {path: file for path, file in files.items() if file != at.before[path]}


def save(
    hub: Hub, at: EditorForm, stamp: str, texts: Mapping[str, str], *, without_homeless: bool
) -> Decision:
    """Validate the edited texts, and store the resulting patch."""
    hub.require_unchanged(at.patch.name, at.patch.etag)
    if stamp != at.stamp or not texts.keys() >= {part.key for part in at.parts}:
        raise StaleError(
            "The release, the patch or the ones before it changed after this page was made.",
            hint="Copy what you typed into the texts as they are now.",
        )
    files = _apply_edits(at, texts)
    for path, file in files.items():
        if file:
            old = at.before[path]
            refuse_markers(path, file, old)
            problem = not at.patch.parameters and syntax_error(path, file.data)
            if problem and old and not syntax_error(path, old.data):
                raise InputError(
                    f"{path} no longer parses: {problem}.",
                    hint="Fix the syntax. If it is correct, `patchhub edit` stores it unchecked.",
                )
    if not files:
        raise InputError(
            f"Nothing is left of the patch: the result equals {at.version}.",
            hint="If the release does not need it, retire the patch.",
        )
    if at.homeless and not without_homeless:
        raise InputError(
            "Some hunks have no place in this release, and saving would leave them out.",
            hint="Make their change elsewhere if it is needed, then tick the box that says so.",
        )
    edited = work_tree.pack_edits(at.version, at.tree_stamp, at.tree.to_repo(files))
    return work_tree.save(hub, at.package, at.patch.name, edited)
