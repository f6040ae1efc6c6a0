"""The pool's Prometheus metrics, kept by the dispatcher."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 120)

UTTERANCES = Counter("helivox_asr_utterances", "Utterances taken from the queue.", ["outcome"])
QUEUED = Gauge("helivox_asr_queued_utterances", "Unanswered utterances in Redis.", ["priority"])
WAIT_SECONDS = Histogram("helivox_asr_wait_seconds", "Time spent in Redis.", buckets=_SECONDS)
ANSWER_SECONDS = Histogram(
    "helivox_asr_answer_seconds", "Time from leaving Redis to the answer.", buckets=_SECONDS
)
BATCH_SIZE = Histogram(
    "helivox_asr_batch_size",
    "Size of the batch that each utterance ran in.",
    buckets=[2**n for n in range(8)],
)
