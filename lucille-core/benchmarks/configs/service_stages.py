"""Two stages that ask the slow service about each document."""

import http.client
import threading

from service import Client

from lucille import Document, Stage


class AskAsync(Stage):
    port: int

    def start(self) -> None:
        self._client = Client(self.port)

    def stop(self) -> None:
        self._client.close()

    async def process_document(self, doc: Document) -> None:
        doc["answer"] = await self._client.ask(doc.id)


class Ask(Stage):
    port: int

    def start(self) -> None:
        self._own = threading.local()

    def process_document(self, doc: Document) -> None:
        if not hasattr(self._own, "connection"):
            self._own.connection = http.client.HTTPConnection("127.0.0.1", self.port)
        self._own.connection.request("POST", "/", doc.id.encode())
        doc["answer"] = self._own.connection.getresponse().read().decode()
