"""What the benchmarks' configs name."""

import time

from lucille import Document, Indexer, Stage


class Multiply(Stage):
    children: int

    def process_document(self, doc):
        for number in range(self.children):
            yield Document(f"{doc.id}-{number}", text=f"child {number} " * 10)


class Wait(Stage):
    seconds: float

    def process_document(self, doc):
        time.sleep(self.seconds)


class SlowIndexer(Indexer):
    def send_to_index(self, operations):
        time.sleep(len(operations) / 25_000)
