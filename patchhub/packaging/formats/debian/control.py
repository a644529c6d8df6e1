"""Files of `Field: value` paragraphs, such as `debian/control`."""

import re


def paragraphs(text: str) -> list[dict[str, str]]:
    """By field names in lower case. A folded value becomes one line."""
    parts = re.split(r"\n\s*\n", re.sub(r"(?m)^#.*\n?", "", text))
    found = (re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", it) for it in parts)
    return [{name.lower(): " ".join(value.split()) for name, value in it} for it in found if it]


def build_dependencies(source: dict[str, str]) -> list[str]:
    """Names alone, and the first of alternatives, as Debian's own builders choose."""
    fields = (source.get(f"build-depends{it}", "") for it in ("", "-arch", "-indep"))
    relations = (it.partition("|")[0] for field in fields for it in field.split(","))
    names = (re.match(r"\s*([a-z0-9][a-z0-9+.-]+)", it) for it in relations if _is_for_us(it))
    return list(dict.fromkeys(it[1] for it in names if it))


def _is_for_us(relation: str) -> bool:
    """Whether a plain build on Linux and amd64 needs it."""
    profiles = re.findall(r"<([\w!. -]+)>", re.sub(r"\(.*?\)", "", relation))
    if profiles and not any(all(it.startswith("!") for it in terms.split()) for terms in profiles):
        return False
    machines = " ".join(re.findall(r"\[(.*?)\]", relation)).split()
    is_listed = any(
        it.lstrip("!") in {"amd64", "any", "any-amd64", "linux-any", "linux-amd64"} for it in machines
    )
    return not machines or is_listed != machines[0].startswith("!")
