"""Raising and clearing the alarms about Helivox's own health."""

from helivox.live.entries import Kind
from helivox.messages import Message
from helivox_frontend import metrics
from helivox_frontend.records.records import Records


class Alarms:
    """Each is logged once as it begins, and once as it clears."""

    def __init__(self, records: Records) -> None:
        self._logbook = records.logbook
        self._standing: list[tuple[str | None, str, int]]
        self._standing = self._logbook.kept("alarms", list[tuple[str | None, str, int]], [])
        self._inherited = {number for *_, number in self._standing}

    def of(self, channel: str | None) -> tuple[str, ...]:
        return tuple(topic for own, topic, _ in self._standing if own == channel)

    def update(self, faults: dict[tuple[str | None, str], Message], just_started: bool) -> None:
        """`faults` has a message for each channel and topic that is wrong now.

        An alarm from before the start stands for a while, since its fault needs time to show again.
        """
        with self._logbook.writing():
            standing = []
            for channel, topic, number in self._standing:
                if (channel, topic) in faults or (just_started and number in self._inherited):
                    standing.append((channel, topic, number))
                else:
                    self._logbook.add(
                        Kind.CLEARED, topic, channel=channel, topic=topic, about=number
                    )
            for (channel, topic), message in faults.items():
                if topic not in self.of(channel):
                    alarm = self._logbook.add(Kind.ALARM, message, channel=channel, topic=topic)
                    standing.append((channel, topic, alarm.id))
            if standing != self._standing:
                self._standing = standing
                self._logbook.keep("alarms", standing)
        metrics.ALARMS.set(len(standing))
