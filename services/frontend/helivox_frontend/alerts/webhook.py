"""Posting alerts and alarms, in order and at least once, however long the receiver is down."""

from urllib.parse import unquote

import urllib3

from helivox.audio.samples import Seconds
from helivox.live.entries import WARNINGS, Entry, Kind
from helivox.live.log_formats import json_line
from helivox.runtime.threads import Threads
from helivox_frontend.records.logbook import Logbook

_POSTED = (*WARNINGS, Kind.CLEARED, Kind.ACKNOWLEDGED)
_TIMEOUT: Seconds = 5.0
_RETRY: Seconds = 2.0
_BAD_ENTRY = 400, 413, 422
_MOST_BEHIND = 1_000
"""Entries that a start may have to read again before it posts the first new alert."""


class Webhook:
    """It follows no redirect and uses no proxy, so speech goes only where it was told to."""

    def __init__(self, logbook: Logbook, url: str) -> None:
        parts = urllib3.util.parse_url(url)
        self._logbook, self._url = logbook, parts._replace(auth=None).url
        self._headers = {"Content-Type": "application/json"}
        self._headers |= urllib3.make_headers(basic_auth=parts.auth and unquote(parts.auth))
        self._threads = Threads()
        self.failure: str | None = None
        logbook.keep("posted", cursor := logbook.kept("posted", int, logbook.last_id))
        self._cursor: int = cursor
        self._threads.start("webhook", self._run, restart=True)

    def close(self) -> None:
        self._threads.stop(timeout=0)  # what is not yet posted is posted after the next start

    def _run(self) -> None:
        for entries in self._logbook.follow(self._cursor, every=1):
            for entry in entries:
                if entry.kind in _POSTED:
                    while not self._post(entry):
                        if self._threads.stopping.wait(_RETRY):
                            return
                if entry.kind in _POSTED or entry.id - self._cursor >= _MOST_BEHIND:
                    self._cursor = entry.id
                    self._logbook.keep("posted", entry.id)

    def _post(self, entry: Entry) -> bool:
        try:
            status = urllib3.request(
                "POST",
                self._url,
                body=json_line(entry).encode(),
                headers=self._headers | {"Idempotency-Key": str(entry.id)},
                timeout=_TIMEOUT,
                retries=False,
            ).status
        except Exception:  # whose text holds the URL, which may be a secret
            self.failure = "it cannot be reached"
            return False
        self.failure = None if 200 <= status < 300 else f"it answers with status {status}"
        return not self.failure or status in _BAD_ENTRY  # which must not hold up the next
