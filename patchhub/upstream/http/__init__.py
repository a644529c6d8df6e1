"""Downloads, and the address guard."""
