"""The forges that there are."""

from patchhub.forges.base import Forge
from patchhub.forges.gitea import Gitea
from patchhub.forges.github import GitHub
from patchhub.forges.gitlab import GitLab

FORGES: dict[str, type[Forge]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
