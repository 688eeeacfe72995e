"""What the benchmarks' configs name."""

import time
from dataclasses import dataclass

from lucille import Connector, Document, Indexer, Split, Stage


@dataclass(frozen=True, kw_only=True)
class Page(Split):
    records: int

    def read(self, context):
        return [{"id": f"{self.name}-{number}"} for number in range(self.records)]


class Pages(Connector):
    pages: int
    records: int

    def execute(self, publisher):
        for number in range(self.pages):
            publisher.publish_split(Page(name=f"{number:06}", size=2**16, records=self.records))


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
