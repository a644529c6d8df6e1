"""A conflict that no merge step settles, and that a merge of words does."""

import shlex

WIGGLE = "wiggle --merge --replace %A %O %B"
_FILE = """\
int heat(int degrees, int minutes);
int warm(int first, int second, int third, int fourth, int fifth, int sixth, int seventh);

int bake(int shelf)
{
%s
}

int cool(void)
{
    return 0;
}
"""
OLD = _FILE % "    return heat(shelf,\n                180);"
PATCHED = _FILE % "    return heat(shelf,\n                200);"
NEW = (
    _FILE
    % "    int tray = shelf + 1;\n    int fan = warm(1, 2, 3, 4, 5, 6, 7); return fan + heat(tray, 180);"
)
MERGED = NEW.replace("180", "200")


def writing(text):
    """A resolver whose result is this text."""
    return f"printf %%s {shlex.quote(text)} > %A"
