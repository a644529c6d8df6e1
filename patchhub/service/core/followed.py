"""A package that follows a packaging repository is changed there, and nowhere else."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from patchhub.errors import RefusedError
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View
from patchhub.store.tables import Followed, Package, Repository

DEFINED_SETTINGS = ("description", "sources", "scheme", "dependencies")
"""A definition gives these, and the upstream but for its `tags` and `branch`."""
IS_FOLLOWED = Package.id.in_(
    select(Followed.package_id).where(Followed.status != "gone", Followed.package_id.is_not(None))
)


class Home(View):
    """Where a package is defined."""

    repository: str
    file: str
    line: int
    version: str
    status: str

    def refusal(self, package: str, what: str) -> RefusedError:
        return RefusedError(
            f"{package} follows the packaging repository {self.repository}, which decides {what}.",
            hint=f"Edit {self.file} there. The next nightly pass reads it.",
            details={"repository": self.repository, "file": self.file},
        )


def home_of(session: Session, name: str) -> Home | None:
    found = (
        select(
            Repository.name.label("repository"),
            Followed.file,
            Followed.line,
            Followed.version,
            Followed.status,
        )
        .join_from(Followed, Repository)
        .join(Package, Package.id == Followed.package_id)
        .where(Package.key == name.lower(), Followed.status != "gone")
    )
    row = session.execute(found).first()
    return Home.model_validate(row) if row else None


def home(hub: Hub, name: str) -> Home | None:
    with hub.db.read() as session:
        return home_of(session, name)


def require_unfollowed(hub: Hub, name: str, what: str) -> None:
    """`what` is the part of the package that the caller wants to change."""
    if found := home(hub, name):
        raise found.refusal(name, what)
