"""Other people's text, in a form that mentions nobody, closes no issue and has no markup.

A code span alone is not enough: GitLab looks for closing words in the raw text, and a squash merge turns a
body into a commit message. So a reference is also broken by a character of no width.
"""

import re

_JOINER = "\u2060"
_REFERENCE = re.compile(
    r"(?<![A-Za-z0-9])@(?=\w)|[#!](?=\d)|(?i:\bGH)(?=-\d)"
    r"|/(?:issues|pulls?|merge_requests|work_items)(?=/\d)"
    r"|(?i:\b(?:clos|fix|resolv|implement))(?=\w*:?\s+(?:issues?\s+)?\[?[A-Z]\w*-\d)"
)
_LONGEST_LINE = 1000


def one_line(text: str) -> str:
    line = " ".join("".join(it if it.isprintable() else " " for it in text).split())
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"


def inert(text: str) -> str:
    """One line of plain text, for a title or a commit message."""
    return _REFERENCE.sub(rf"\g<0>{_JOINER}", one_line(text))


def code(text: str) -> str:
    """One line of Markdown."""
    return code_span(inert(text))


def code_span(line: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return line and (f"{fence} {line} {fence}" if "`" in line else f"`{line}`")
