"""A slow HTTP service, and a bare asyncio client of it: `service.py`, or `service.py PORT DOCUMENTS CONCURRENCY`."""

import asyncio
import contextlib
import json
import sys

SECONDS = 0.2


async def read_body(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readuntil(b"\r\n\r\n")
    return await reader.readexactly(int(head.lower().partition(b"content-length:")[2].split()[0]))


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            body = await read_body(reader)
            await asyncio.sleep(SECONDS)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


async def serve() -> None:
    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


class Client:
    """Keeps its connections open."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def ask(self, question: str) -> str:
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(question), question.encode()))
        body = await read_body(reader)
        self._idle.append((reader, writer))
        return body.decode()

    def close(self) -> None:
        for _, writer in self._idle:
            writer.close()


async def ask_all(port: int, documents: int, concurrency: int) -> None:
    client, numbers = Client(port), iter(range(documents))

    async def work() -> list[str]:
        return [json.dumps({"id": number, "answer": await client.ask(str(number))}) + "\n" for number in numbers]

    parts = await asyncio.gather(*(work() for _ in range(concurrency)))
    client.close()
    with open("bare.jsonl", "w") as file:  # noqa: PTH123
        for lines in parts:
            file.writelines(lines)


if __name__ == "__main__":
    asyncio.run(ask_all(*map(int, sys.argv[1:])) if sys.argv[1:] else serve())
