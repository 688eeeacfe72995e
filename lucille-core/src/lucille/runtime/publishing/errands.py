"""Has the lanes call a function for a connector, as `context.map_in_lanes`."""

import itertools
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from lucille.runtime.protocol.survey import Errand, ErrandDone, LaneDied, order_numbers
from lucille.runtime.transport import Transport


def map_in_lanes(transport: Transport, function: Callable[[Any], Any], arguments: Iterable[Any]) -> Iterator[Any]:
    """Yields the function's result for each argument, in order, while the lanes make the next calls.

    A call that no lane answers is made here, where its error belongs.
    """
    calls = (partial(function, argument) for argument in arguments)
    under_way: deque[tuple[Callable[[], Any], queue.SimpleQueue[ErrandDone | LaneDied | None]]] = deque()
    while True:
        for call in itertools.islice(calls, transport.spec.lanes + 1 - len(under_way)):
            answer = queue.SimpleQueue[ErrandDone | LaneDied | None]()
            under_way.append((call, answer))
            transport.run_errand(Errand(next(order_numbers), call), answer.put)
        if not under_way:
            return
        own_call, answer = under_way.popleft()
        done = answer.get()
        yield done.result if isinstance(done, ErrandDone) and not done.has_failed else own_call()
