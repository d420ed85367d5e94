"""The models that a worker serves, and the batches and threads that they share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from eigenserve.errors import quoted
from eigenserve.http.admission import Claim
from eigenserve.http.api.batching import Batcher, SoloWork, Work
from eigenserve.http.api.served import Served
from eigenserve.http.api.threads import ThreadPools
from eigenserve.http.errors import Refusal
from eigenserve.http.messages import SMALL_BYTES, Reply, Request
from eigenserve.http.metrics import Metrics
from eigenserve.http.settings import SOLE, Limits
from eigenserve.model import Model

CALL = "eigenserve.call"
"""The key under which a route finds its `Call` in the ASGI scope."""


@dataclass(slots=True)
class Call:
    """A request as it reaches a route, with its place in the budget, and its work if that is decoded already."""

    request: Request
    name: str  # of the model in its path, or `SOLE`
    hung_up: Callable[[], Awaitable[None]]  # returns once the client has gone
    claim: Claim | None
    work: Work | None


class Service:
    """A request finds its model once, so no reply mixes two.

    The server of a single bundle keeps it as `SOLE`, and also answers to `sole_name`, which is its folder's.
    """

    def __init__(self, limits: Limits, metrics: Metrics, threads: int, sole_name: str | None) -> None:
        self.limits, self.metrics, self.sole_name = limits, metrics, sole_name
        self.batcher, self._threads = Batcher(), ThreadPools(threads)
        self.models: dict[str, Served] = {}

    def swap(self, model: Model, name: str = SOLE) -> None:
        self.models[name] = Served(model, self.metrics.of_model(name))

    def remove(self, name: str) -> None:
        del self.models[name]
        self.metrics.of_model(name).show(None)

    def find(self, name: str) -> Served:
        if served := self.models.get(SOLE if name == self.sole_name else name):
            return served
        if name == SOLE:
            raise Refusal("not_found", "put /models/NAME before this route; GET /models lists the names")
        raise Refusal("not_found", f"there is no model {quoted(name)}; GET /models lists the names")

    async def answer(self, handler: Callable[[Request], Work | SoloWork], call: Call) -> Reply:
        work = call.work or (handler(call.request) if len(call.request.body) <= SMALL_BYTES else None)
        if work and work.light:
            return await self.batcher.answer(work) if isinstance(work, Work) else work.alone()
        return await self.in_thread(lambda: (work or handler(call.request)).alone(), call)

    async def in_thread(self, work: Callable[[], Reply], call: Call) -> Reply:
        if call.claim:
            call.claim.make_large()
        return await self._threads.run(work, len(call.request.body), call.hung_up())
