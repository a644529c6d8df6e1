"""The caller of a use case, and the caller's permissions."""

import getpass
import os
from dataclasses import dataclass
from typing import Literal

from patchhub.errors import ForbiddenError

Role = Literal["reader", "maintainer", "admin"]


@dataclass(frozen=True)
class Caller:
    name: str
    """The name in the audit trail."""
    role: Role | None = None
    packages: frozenset[str] = frozenset()
    """A maintainer's packages, in lower case."""
    local: bool = False
    """The caller has a shell on this host, and so may name any path or URL."""

    def maintains(self, package: str) -> bool:
        return self.role == "admin" or (self.role == "maintainer" and package.lower() in self.packages)

    def require_maintainer(self, package: str) -> None:
        if not self.maintains(package):
            raise ForbiddenError(
                f"Only a maintainer of {package} may do this.",
                hint=f"Ask an admin for `patchhub token create NAME --role maintainer --package {package}`.",
            )

    def require_admin(self, action: str) -> None:
        if self.role != "admin":
            raise ForbiddenError(
                f"Only an admin may {action}.", hint="Ask an admin, or use an admin's token."
            )


ANONYMOUS = Caller("anonymous")


def shell_user() -> Caller:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user without a name
        name = str(os.getuid())
    return Caller(f"user:{name}", "admin", local=True)
