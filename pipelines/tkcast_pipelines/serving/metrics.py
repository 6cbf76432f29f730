"""What Prometheus is told."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tkcast_pipelines.serving.champion import Champion


class Metrics:
    def __init__(self, champion: Champion) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "tkcast_requests", "Requests, by path and status.", ["path", "status"], registry=registry
        )
        self.seconds = Histogram("tkcast_request_seconds", "The time to answer, by path.", ["path"], registry=registry)
        self.repeats = Counter("tkcast_repeated_forecasts", "Forecasts answered from memory.", registry=registry)
        self.unlogged = Counter("tkcast_unlogged_forecasts", "Forecasts that the log did not take.", registry=registry)
        self.waiting = Gauge("tkcast_waiting_requests", "Forecast requests not yet answered.", registry=registry)
        gauges: dict[tuple[str, str], Callable[[], float]] = {
            ("model_version", "The version served; 0 if it is not registered."): lambda: champion.current.version or 0,
            ("registry_up", "1 while the champion can be checked."): lambda: champion.failure is None,
        }
        for (name, meaning), value in gauges.items():
            Gauge(f"tkcast_{name}", meaning, registry=registry).set_function(value)
