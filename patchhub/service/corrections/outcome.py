"""What every correction answers."""

from patchhub.service.core.views import View


class Corrected(View):
    package: str
    """The package's name afterwards."""
    message: str
