"""The front end's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

CALLS = Counter("helivox_frontend_calls", "Finished calls.", ["method", "code"])
ACTIVE_CALLS = Gauge("helivox_frontend_active_calls", "Calls under way.")
CALL_SECONDS = Histogram(
    "helivox_frontend_call_seconds",
    "Duration of calls.",
    ["method"],
    buckets=(0.25, 0.5, 1, 2, 5, 15, 60, 300, 1800),
)
SEGMENTS = Counter("helivox_frontend_segments", "Utterances returned.", ["understood"])
SPEECH_SECONDS = Counter("helivox_frontend_speech_seconds", "Duration of the utterances returned.")
UNANSWERED = Gauge("helivox_frontend_unanswered_utterances", "Utterances sent to the pool.")
POOL_UP = Gauge("helivox_frontend_pool_up", "1 while Redis and a recognition pool can be reached.")
