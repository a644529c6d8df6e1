"""Undo what happened to a patch as a whole: compression, encodings, mail and terminal colours."""

import binascii
import codecs
import re
from collections.abc import Callable
from io import BytesIO

from patchhub.compression import streams
from patchhub.diff.limits import MAX_BYTES, MAX_EXPANDED_BYTES, MAX_FILES, MAX_LINES, enforce
from patchhub.diff.model import DECOMPRESSED
from patchhub.diff.read.hunks import NBSP, truncation_error
from patchhub.errors import InputError

WEB_PAGE = (
    "is an HTML web page",
    "Download the raw file. On a forge, add .patch to the URL of a commit or pull request.",
)

_MAX_LAYERS = 3
_DIFF = re.compile(rb"(?m)^(?:diff -|@@ -\d|\*{15})")
_WIDE = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_PATCHES = (
    (rb"PK\x03\x04|(?s:.{257})ustar {0,2}\0", "is an archive", "Unpack it, and give each patch by itself."),
    (rb"version https://git-lfs", "is a Git LFS pointer", "Get the file that it points to."),
    (
        rb"(?i)\s*+(?:<\?xml[^>]*>\s*+|<!--.{0,500}?-->\s*+){0,5}<(?:!doctype html|html|head|body)\b",
        *WEB_PAGE,
    ),
    (rb"\s*+\Z", "is empty", "Check the download, or the command that made it."),
)
_ENCODED_MAIL = re.compile(
    rb"(?im)^Content-(?:Transfer-Encoding: *(?:quoted-printable|base64)|Type: *multipart/)|format=\"?flowed"
)


def unwrap(data: bytes) -> tuple[bytes, list[str]]:
    """The text of a patch, and what had to be undone to get it."""
    enforce(len(data), MAX_BYTES, "bytes")
    repairs = []
    for step, what in _STEPS:
        plain = step(data)
        if plain != data:
            repairs.append(what)
            data = plain
        enforce(data.count(b"\n"), MAX_LINES, "lines")
    for pattern, what, hint in _NOT_PATCHES:
        if re.match(pattern, data):
            raise InputError(f"This is not a patch: the input {what}.", hint=hint)
    return data, repairs


def _decompress(data: bytes) -> bytes:
    for _ in range(_MAX_LAYERS):
        file, plain = BytesIO(data), bytearray()
        for count, stream in enumerate(streams(file), start=1):
            enforce(count, 1000, "compressed members")
            try:
                for chunk in stream:
                    plain += chunk
                    if len(plain) > MAX_EXPANDED_BYTES:
                        break
            except EOFError:
                raise truncation_error("its compressed data is cut short") from None
            except (ValueError, InputError) as error:
                raise InputError(f"Cannot decompress the patch: {error}.", hint="Get it again.") from None
            enforce(len(plain), MAX_EXPANDED_BYTES, "bytes after decompression")
        data = bytes(plain) + file.read()
    return data


def _to_utf8(data: bytes) -> bytes:
    encoding = next((name for mark, name in _WIDE if data.startswith(mark)), None)
    if unmarked := re.match(rb"((?:[^\0]\0){8})|(?:\0[^\0]){8}", data):
        encoding = encoding or ("utf-16-le" if unmarked[1] else "utf-16-be")
    try:
        return data.decode(encoding).encode() if encoding else data
    except UnicodeError:
        raise truncation_error(f"its {encoding} text is broken") from None


def _without_boms(data: bytes) -> bytes:
    """Drop byte order marks. Concatenated files may each have brought one."""
    data = data.removeprefix(codecs.BOM_UTF8)
    return re.sub(rb"\n\xef\xbb\xbf(?=diff |--- |From |Index: )", b"\n", data)


def _with_line_feeds(data: bytes) -> bytes:
    return data if b"\n" in data[:-1] else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _from_base64(data: bytes) -> bytes:
    """Gitiles and Gerrit serve patches in base64."""
    if not re.fullmatch(rb"[A-Za-z0-9+/\r\n]++={0,2}\s*", data):
        return data
    try:
        plain = binascii.a2b_base64(data)
    except binascii.Error:
        return data
    return plain if _DIFF.search(plain) else data


def _from_mail(data: bytes) -> bytes:
    if not _ENCODED_MAIL.search(data):
        return data
    mails = re.split(rb"(?m)^(?=From \S+ +\w{3} \w{3} +\d)", data)
    enforce(len(mails), MAX_FILES, "mails")
    return b"".join(map(_decode_mail, mails))


def _decode_mail(mail: bytes) -> bytes:
    head, *rest = re.split(rb"\r?\n\r?\n", mail, maxsplit=1)
    if (
        not rest
        or not re.match(rb"From |[\w-]+:", head)
        or not _ENCODED_MAIL.search(head)
        or _DIFF.search(head)
    ):
        return mail
    # An editor may have decoded the body and left the header.
    if re.search(rb"(?i)quoted-printable", head) and not _is_quoted_printable(rest[0]):
        return mail
    if re.search(rb"(?i)Encoding: *base64", head) and _DIFF.search(rest[0]):
        return mail
    from email import message_from_bytes  # noqa: PLC0415 - slow to import, and seldom needed

    enforce(len(re.findall(rb"(?i)multipart/|message/", mail)), 100, "nested mail parts")
    bodies, size = [], 0
    for part in message_from_bytes(mail).walk():
        body = part.get_payload(decode=True)
        if isinstance(body, bytes) and part.get_content_type() != "text/html":
            kind = str(part.get("Content-Type")).lower().replace('"', "")
            body = _unflow(body, delsp="delsp=yes" in kind) if "format=flowed" in kind else _decompress(body)
            if part.get_content_maintype() == "text" or _DIFF.search(body):
                bodies.append(body if body.endswith(b"\n") else body + b"\n")
                size += len(body)
            enforce(size, MAX_EXPANDED_BYTES, "bytes after decompression")
    head = re.sub(rb"(?im)^(?:Content-[\w-]+|MIME-Version):.*\n(?:[ \t].*\n)*", b"", head + b"\n")
    return head + b"\n" + b"".join(bodies)


def _is_quoted_printable(text: bytes) -> bool:
    return not re.search(rb"=(?![0-9A-F]{2}|[ \t]*\r?\n|\Z)", text)


def _unflow(body: bytes, *, delsp: bool) -> bytes:
    """RFC 3676: a leading space is doubled, and a trailing one joins the next line."""
    if re.search(rb"(?m)^ [^ \r\n>F]", body):  # labelled flowed, but not space-stuffed
        return body
    body = re.sub(rb"(?m)^ ", b"", body)
    return re.sub(rb"(?<=[^\n])(?<!\n--) \r?\n(?![-+@]| \S|\r?\n)", b"" if delsp else b" ", body)


def _from_bare_quoted_printable(data: bytes) -> bytes:
    """A mail's source, pasted without its headers. Only encoding leaves `=20` as a whole line of a hunk."""
    if re.search(rb"(?m)^=20\r?$", data) and _is_quoted_printable(data):
        return binascii.a2b_qp(data)
    return data


def _without_colours(data: bytes) -> bytes:
    if re.search(rb"(?m)^\x1b\[[\d;]*m(?:@@ -|diff -)", data):
        return re.sub(rb"\x1b\[[\d;]*[mK]", b"", data)
    return data


def _with_plain_spaces(data: bytes) -> bytes:
    """A non-breaking space in an `@@` line shows that every space was converted."""
    return data.replace(NBSP, b" ") if re.search(rb"(?m)^@@\xc2\xa0-\d", data) else data


def _undo_double_spacing(data: bytes) -> bytes:
    if not re.search(rb"(?m)^--- .*\n\r?\n\+\+\+ ", data):
        return data
    return re.sub(rb"\n\r?\n", b"\n", data)


def _with_closing_fence(data: bytes) -> bytes:
    """A diff with no final newline, pasted into a code fence, has the closing one on its last line."""
    text = data.rstrip()
    is_glued = text.endswith(b"```") and text[-4:-3] != b"`" and text[:-3].rpartition(b"\n")[2][1:].strip()
    if is_glued and len(re.findall(rb"(?m)^```", text)) % 2:
        return text[:-3] + (b"\r\n" if b"\r\n" in text else b"\n") + b"```\n"
    return data


_STEPS: tuple[tuple[Callable[[bytes], bytes], str], ...] = (
    (_decompress, DECOMPRESSED),
    (_to_utf8, "decoded the patch from UTF-16 or UTF-32"),
    (_without_boms, "dropped a byte order mark"),
    (_with_line_feeds, "read CR as the line end"),
    (_from_base64, "decoded the patch from base64"),
    (_from_mail, "decoded the mail's body"),
    (_from_bare_quoted_printable, "decoded quoted-printable text"),
    (_without_colours, "dropped terminal colours"),
    (_with_plain_spaces, "turned non-breaking spaces back into spaces"),
    (_undo_double_spacing, "dropped the empty line after every line"),
    (_with_closing_fence, "took the closing code fence off the last line"),
)
