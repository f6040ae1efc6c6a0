"""The front end's Prometheus metrics."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from prometheus_client import Counter, Gauge, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from helivox.live.channel import ChannelStatus
from helivox.rpc.calls import CallMetrics
from helivox.transcript import Segment

CALLS = CallMetrics("frontend")
SEGMENTS = Counter("helivox_frontend_segments", "Utterances returned.", ["understood"])
SPEECH_SECONDS = Counter("helivox_frontend_speech_seconds", "Duration of the utterances returned.")
CONFIDENCE = Histogram(
    "helivox_frontend_confidence",
    "Of the utterances that were understood.",
    buckets=[n / 10 for n in range(1, 11)],
)
UNANSWERED = Gauge("helivox_frontend_unanswered_utterances", "Utterances sent to the pool.")
POOL_UP = Gauge("helivox_frontend_pool_up", "1 while Redis and a recognition pool can be reached.")

CUT_SECONDS = Histogram(
    "helivox_frontend_cut_seconds",
    "From the end of live speech until that is known.",
    buckets=(0.25, 0.5, 0.75, 1, 1.5, 2, 5, 10),
)
CAPTION_SECONDS = Histogram(
    "helivox_frontend_caption_seconds",
    "From the end of live speech to its caption.",
    ["late"],
    buckets=(1, 1.5, 2, 3, 5, 10, 60, 600),
)
ALERTS = Counter("helivox_frontend_alerts", "Alerts raised by what was said.")
ALARMS = Gauge("helivox_frontend_alarms", "Health alarms that stand.")

for _flag in "true", "false":  # or a rate would miss the first
    SEGMENTS.labels(_flag)
    CAPTION_SECONDS.labels(_flag)

_OF_A_CHANNEL = {
    "receiving": (GaugeMetricFamily, "receiving", "1 while audio comes."),
    "behind_s": (GaugeMetricFamily, "behind_seconds", "The oldest wait for a caption."),
    "lost_s": (CounterMetricFamily, "lost_seconds", "Audio that never came."),
    "skipped_packets": (CounterMetricFamily, "skipped_packets", "Malformed, late or stray."),
    "skipped_lines": (CounterMetricFamily, "skipped_lines", "Malformed lines of telemetry."),
}


def count(segment: Segment) -> None:
    SEGMENTS.labels(str(segment.rejection is None).lower()).inc()
    SPEECH_SECONDS.inc(segment.end - segment.start)
    if segment.rejection is None:
        CONFIDENCE.observe(segment.confidence)


class VesselMetrics(Collector):
    def __init__(self, statuses: Callable[[], list[ChannelStatus]], folder: Path) -> None:
        self._statuses, self._folder = statuses, folder

    def collect(self) -> Iterator[Metric]:
        statuses = self._statuses()
        for field, (kind, name, meaning) in _OF_A_CHANNEL.items():
            family = kind(f"helivox_frontend_channel_{name}", meaning, labels=["channel"])
            for status in statuses:
                family.add_metric([status.channel.name], getattr(status, field))
            yield family
        meaning, labels = "1 for each alarm that stands.", ["channel", "topic"]
        alarms = GaugeMetricFamily("helivox_frontend_channel_alarm", meaning, labels=labels)
        for status in statuses:
            for topic in status.alarms:
                alarms.add_metric([status.channel.name, topic], 1)
        yield alarms
        free = shutil.disk_usage(self._folder).free
        yield GaugeMetricFamily("helivox_frontend_disk_free_bytes", "For the log and audio.", free)
