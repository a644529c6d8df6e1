"""Parse a patch, in any form in which people save one."""
