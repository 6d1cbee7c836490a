"""What an operator watches: health, readiness, metrics, and a line and an id for each request.

All of it is about requests, by their routes' patterns, or counts jobs. It names no set, user or
score.
"""

import logging
import os
import random
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from holdout.protocol.jobs import DEFAULT_ENVIRONMENT, JobState
from holdout_service.api.problems import as_refusal, documented, problem_response
from holdout_service.runtime import Runtime, request_id
from holdout_service.settings import SHARED_METRICS
from holdout_service.vault.jobs.reading import queue_depths
from holdout_service.vault.startup import require_ready

router = APIRouter(tags=["operations"])

_HEADER = b"x-request-id"
_GIVEN_ID = re.compile(rb"[\w\-]{1,64}")
# These come without end, the first from idle runners, and their lines would fill the disk.
_QUIET_STATUSES = (204, 401, 429)

_requests = Counter("holdout_requests", "Requests that were answered.", ["route", "status"])
_seconds = Histogram(
    "holdout_request_seconds",
    "From a request's headers to the end of its reply.",
    ["route"],
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300),
)
_requests_of, _seconds_of = cache(_requests.labels), cache(_seconds.labels)
_logger = logging.getLogger("holdout.requests")


@router.head("/health", include_in_schema=False)
@router.get("/health")
async def health() -> dict[str, str]:
    """Answers once the server has started. It needs no token and is not logged."""
    return {"status": "ok"}


@router.head("/ready", include_in_schema=False, response_model=None)
@router.get("/ready", response_model=dict[str, str], responses=documented(503))
def ready(request: Request) -> dict[str, str] | Response:
    """Answers while the server can write to its database. It needs no token and is not logged."""
    try:
        require_ready(request.app.state.runtime)
    except Exception as error:
        return problem_response(as_refusal(error))
    return {"status": "ok"}


@dataclass
class _Queue:
    runtime: Runtime

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            depths = queue_depths(self.runtime)
        except Exception as error:
            as_refusal(error)  # The other metrics matter most while the database is away.
            return
        gauge = GaugeMetricFamily(
            "holdout_jobs", "Jobs that are under way.", labels=["environment", "state"]
        )
        idle = {(DEFAULT_ENVIRONMENT, state): 0 for state in JobState if not state.has_ended}
        for labels, count in (idle | depths).items():
            gauge.add_metric(labels, count)
        yield gauge


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def prometheus_metrics(request: Request) -> Response:
    """Requests and the queue of jobs, for Prometheus. It needs no token and is not logged."""
    registry = REGISTRY
    if SHARED_METRICS in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    text = generate_latest(registry) + generate_latest(_Queue(request.app.state.runtime))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


class MonitoringMiddleware:
    """Counts and logs each request. A proxy's X-Request-ID is kept, so that logs can be joined."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = dict(scope["headers"]).get(_HEADER, b"")
        identifier = given if _GIVEN_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        request_id.set(identifier.decode())
        status, start = 500, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (_HEADER, identifier)]
            await send(message)

        try:
            return await self._app(scope, receive, send_with_id)
        finally:
            _observe(scope, status, time.perf_counter() - start)


def _observe(scope: Scope, status: int, seconds: float) -> None:
    matched = scope.get("route")
    is_routed = scope["method"] in getattr(matched, "methods", ())
    route = f"{scope['method']} {scope['route'].path_format}" if is_routed else "other"
    _requests_of(route, status).inc()
    _seconds_of(route).observe(seconds)
    is_known = "caller" in scope.get("state", ()) and status not in _QUIET_STATUSES
    level = logging.INFO if is_known or status >= 500 else logging.DEBUG
    details = {"route": route, "status": status, "seconds": round(seconds, 4)}
    _logger.log(level, "request", extra=details)
