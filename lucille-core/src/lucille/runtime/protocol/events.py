"""What the outbox and the transport tell the bookkeeper."""

import queue
import threading
from dataclasses import dataclass
from typing import Any, TypeAlias

from lucille.runtime.protocol.batch import Batch, Receipt


@dataclass
class Sealed:
    """The event that a batch has left the outbox, with the notes that the publisher added since the last batch."""

    batch: Batch
    notes: list[Any]


@dataclass
class Settled:
    """The event that a batch's receipt has come back."""

    batch: Batch
    receipt: Receipt


Event = Sealed | Settled | threading.Event | None
"""A `threading.Event` asks to be set once all before it is booked, and None ends the bookkeeping."""
Events: TypeAlias = queue.SimpleQueue[Event]
