"""What a worker has in flight. Small and large requests have a budget each, so neither shuts the other out."""

from dataclasses import dataclass

from eigenserve.http.errors import Refusal
from eigenserve.http.metrics import Metrics
from eigenserve.http.settings import Limits


@dataclass(slots=True)
class _Load:
    requests: int = 0
    body_bytes: int = 0
    reply_bytes: int = 0


class Admission:
    def __init__(self, limits: Limits, metrics: Metrics) -> None:
        self.limits, self._metrics = limits, metrics
        self.small, self.large = _Load(), _Load()

    def has_room(self, load: _Load) -> bool:
        return load.requests < self.limits.max_in_flight

    def count(self, load: _Load, requests: int) -> None:
        load.requests += requests
        self._metrics.show_in_flight(self.small.requests + self.large.requests)


class Claim:
    """One request's part of a budget. A request that is alone in its budget is never refused for its bytes."""

    def __init__(self, admission: Admission, *, large: bool) -> None:
        self._admission, self._load = admission, admission.large if large else admission.small
        self._body_bytes = self._reply_bytes = 0
        if not admission.has_room(self._load):
            raise _overloaded()
        admission.count(self._load, 1)

    def make_large(self) -> None:
        admission, body_bytes = self._admission, self._body_bytes
        if self._load is not admission.large:
            if not admission.has_room(admission.large):
                raise _overloaded()
            self.release()
            self._load = admission.large
            admission.count(self._load, 1)
            self.hold_body(body_bytes)

    def hold_body(self, size: int) -> None:
        """The body is now known to have at least this many bytes."""
        self._set(max(size, self._body_bytes), 0)
        self._refuse_above_budget(self._load.body_bytes + self._load.reply_bytes, self._body_bytes)

    def hold_reply(self, size: int) -> None:
        """The reply takes the body's place. Only replies can crowd it out: waiting work never spoils done work."""
        self._set(0, size)
        self._refuse_above_budget(self._load.reply_bytes, size)

    def release(self) -> None:
        self._set(0, 0)
        self._admission.count(self._load, -1)

    def _set(self, body_bytes: int, reply_bytes: int) -> None:
        self._load.body_bytes += body_bytes - self._body_bytes
        self._load.reply_bytes += reply_bytes - self._reply_bytes
        self._body_bytes, self._reply_bytes = body_bytes, reply_bytes

    def _refuse_above_budget(self, total: int, own: int) -> None:
        if total > max(own, self._admission.limits.max_in_flight_bytes):
            raise _overloaded()


def _overloaded() -> Refusal:
    return Refusal("overloaded", "too much work is in flight; retry shortly")
