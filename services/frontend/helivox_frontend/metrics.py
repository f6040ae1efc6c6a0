"""The front end's Prometheus metrics."""

from prometheus_client import Counter, Gauge

from helivox.cluster.calls import CallMetrics

CALLS = CallMetrics("frontend")
SEGMENTS = Counter("helivox_frontend_segments", "Utterances returned.", ["understood"])
SPEECH_SECONDS = Counter("helivox_frontend_speech_seconds", "Duration of the utterances returned.")
UNANSWERED = Gauge("helivox_frontend_unanswered_utterances", "Utterances sent to the pool.")
POOL_UP = Gauge("helivox_frontend_pool_up", "1 while Redis and a recognition pool can be reached.")
