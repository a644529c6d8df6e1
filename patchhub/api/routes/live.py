"""A run's log while it is written: by polling, or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated

from fastapi import Header, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from patchhub.api.access import Reader, router
from patchhub.api.parameters import After, Number
from patchhub.errors import StoreError
from patchhub.service.core.hub import Hub
from patchhub.service.records import runs

MAX_STREAMS = 200

_POLL = 0.5
_KEEP_ALIVE = 15
_BATCH = 500

routes = router("runs")
_streams: set[object] = set()


@routes.get("/runs/{number}/lines")
def run_lines(
    hub: Reader, number: Number, after: After = 0, limit: Annotated[int, Query(ge=1, le=1000)] = _BATCH
) -> runs.Log:
    """The log lines that follow the line `after`."""
    return runs.log(hub, number, after, limit)


async def _events(hub: Hub, number: int, after: int, is_ending: Callable[[], bool]) -> AsyncIterator[str]:
    _streams.add(own := object())
    sent_at = 0.0
    try:
        while not is_ending():
            lines = await run_in_threadpool(run_lines, hub, number, after)
            text = "".join(
                f"id: {it.id}\nevent: line\ndata: {it.model_dump_json()}\n\n" for it in lines.items
            )
            if lines.ended:
                yield f"{text}event: end\ndata: {lines.run.model_dump_json()}\n\n"
                return
            if text or time.monotonic() - sent_at > _KEEP_ALIVE:  # proxies close a silent connection
                yield text or ":\n\n"
                sent_at = time.monotonic()
            after = lines.items[-1].id if lines.items else after
            if len(lines.items) < _BATCH:
                await asyncio.sleep(_POLL)
    except StoreError:
        return  # with no `end`, the client connects again
    finally:
        _streams.discard(own)


@routes.get(
    "/runs/{number}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
def run_events(
    hub: Reader,
    request: Request,
    number: Number,
    after: After = 0,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> StreamingResponse:
    """An event `line` for each line, then one event `end` with the run. The data are JSON, as in `lines`."""
    runs.lines(hub, number, limit=0)  # an unknown run is a 404, not an empty stream
    if len(_streams) >= MAX_STREAMS:
        raise HTTPException(
            429, f"{MAX_STREAMS} streams are open; `lines` can be polled.", {"Retry-After": "10"}
        )
    return StreamingResponse(
        _events(hub, number, max(after, last_event_id), request.app.state.is_ending),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
    )
