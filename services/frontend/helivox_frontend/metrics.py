"""The front end's Prometheus metrics."""

from collections.abc import Callable, Iterator

from prometheus_client import Counter, Gauge, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from helivox.cluster.calls import CallMetrics
from helivox.live.channel import ChannelStatus

CALLS = CallMetrics("frontend")
SEGMENTS = Counter("helivox_frontend_segments", "Utterances returned.", ["understood"])
SPEECH_SECONDS = Counter("helivox_frontend_speech_seconds", "Duration of the utterances returned.")
UNANSWERED = Gauge("helivox_frontend_unanswered_utterances", "Utterances sent to the pool.")
POOL_UP = Gauge("helivox_frontend_pool_up", "1 while Redis and a recognition pool can be reached.")

CAPTION_SECONDS = Histogram(
    "helivox_frontend_caption_seconds",
    "From the end of live speech to its caption.",
    ["late"],
    buckets=(1, 1.5, 2, 3, 5, 10, 60, 600),
)
ALERTS = Counter("helivox_frontend_alerts", "Alerts raised by what was said.")
ALARMS = Gauge("helivox_frontend_alarms", "Health alarms that stand.")

_OF_A_CHANNEL = {
    "receiving": (GaugeMetricFamily, "receiving", "1 while audio comes."),
    "behind_s": (GaugeMetricFamily, "behind_seconds", "The oldest wait for a caption."),
    "lost_s": (CounterMetricFamily, "lost_seconds", "Audio that never came."),
    "skipped_packets": (CounterMetricFamily, "skipped_packets", "Malformed, late or stray."),
    "skipped_lines": (CounterMetricFamily, "skipped_lines", "Malformed lines of telemetry."),
}


class ChannelMetrics(Collector):
    def __init__(self, statuses: Callable[[], list[ChannelStatus]]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        statuses = self._statuses()
        for field, (kind, name, meaning) in _OF_A_CHANNEL.items():
            family = kind(f"helivox_frontend_channel_{name}", meaning, labels=["channel"])
            for status in statuses:
                family.add_metric([status.channel.name], getattr(status, field))
            yield family
