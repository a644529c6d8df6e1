"""From bytes to a patch, in any form that people save one."""
