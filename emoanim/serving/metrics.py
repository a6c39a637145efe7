"""What a server counts, for Prometheus."""

import time

import prometheus_client as prometheus
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10, 30, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Histogram(
            "emoanim_request_seconds",
            "From a request's arrival to the start of its answer",
            ["route", "status"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.queued = prometheus.Gauge(
            "emoanim_jobs", "Requests waiting or being worked on", ["queue"], registry=registry
        )
        self.streams = prometheus.Gauge("emoanim_streams", "Open live streams", registry=registry)
        self.latency = prometheus.Histogram(
            "emoanim_chunk_seconds",
            "From a live chunk's arrival to the sending of its frames",
            registry=registry,
            buckets=_SECONDS,
        )
        self.batches = prometheus.Histogram(
            "emoanim_batch_streams",
            "Live streams that shared a step",
            registry=registry,
            buckets=(1, 2, 4, 8, 16, 32, 64),
        )


class Timing:
    """Middleware that times requests by route. By path, clients could add series without end."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.monotonic()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                series = self._metrics.requests.labels(route, message["status"])
                series.observe(time.monotonic() - start)
            await send(message)

        await self._app(scope, receive, timed if scope["type"] == "http" else send)
