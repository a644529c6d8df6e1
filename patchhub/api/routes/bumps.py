from pydantic import Field

from patchhub.api.access import Reader, Writer, router
from patchhub.api.parameters import Paging
from patchhub.service.bot import bumps
from patchhub.service.bot.model import BumpDetails, BumpView
from patchhub.service.core.inputs import Spec, Word
from patchhub.service.core.views import Page

routes = router("bumps")


class BumpRetry(Spec):
    version: Word | None = Field(default=None, description="By default, the latest bump's.")
    build: bool = Field(default=True, description="False proposes it with no build.")


@routes.get("/bumps")
def list_bumps(
    hub: Reader, page: Paging, repository: str | None = None, package: str | None = None
) -> Page[BumpView]:
    """Those under way come first."""
    return bumps.list_bumps(hub, page.limit, page.offset, repository=repository, package=package)


@routes.get("/packages/{name}/bump")
def get_bump(hub: Reader, name: str, version: str | None = None) -> BumpDetails:
    """With its commit and the body of its pull request, pushed or not."""
    return bumps.get(hub, name, version)


@routes.post("/packages/{name}/bump/retry")
def retry_bump(hub: Writer, name: str, asked: BumpRetry) -> BumpView:
    """Queue a pass that makes it anew, even if its request was closed."""
    return bumps.retry(hub, name, asked.version, build=asked.build)
