from patchhub.api.access import Writer, router
from patchhub.api.parameters import Paging
from patchhub.service.core.views import Page
from patchhub.service.nightly import webhooks

routes = router("notices")


@routes.get("/webhooks")
def list_webhooks(hub: Writer, page: Paging) -> Page[webhooks.WebhookView]:
    return Page[webhooks.WebhookView].cut(webhooks.list_webhooks(hub), page.limit, page.offset)


@routes.post("/webhooks", status_code=201)
def add_webhook(hub: Writer, webhook: webhooks.NewWebhook) -> webhooks.WebhookSecret:
    """The secret is shown only in this response."""
    return webhooks.add(hub, webhook)


@routes.delete("/webhooks/{name}")
def remove_webhook(hub: Writer, name: str) -> webhooks.WebhookView:
    return webhooks.remove(hub, name)


@routes.post("/webhooks/{name}/ping")
def ping_webhook(hub: Writer, name: str) -> webhooks.WebhookView:
    """Send a test message now. `last_error` is empty if it arrived."""
    return webhooks.ping(hub, name)
