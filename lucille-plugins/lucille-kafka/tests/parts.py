"""Components for the tests' configs."""

import hashlib
import os
import signal
import time
from pathlib import Path

from lucille import Connector, Document, Stage, StageError


class Feed(Connector):
    """Publishes each of `count` ids `versions` times, with some others between the versions of an id."""

    count: int
    versions: int = 1

    def execute(self, publisher):
        for first in range(0, self.count, 200):
            for version in range(1, self.versions + 1):
                for number in range(first, min(first + 200, self.count)):
                    publisher.publish(Document(f"d{number}", number=number, version=version))


class Script(Connector):
    """Publishes these documents. `reject`, `delete` and `padding` in one say what else to do."""

    documents: list[dict]

    def execute(self, publisher):
        for fields in self.documents:
            if "reject" in fields:
                publisher.reject(fields["id"], fields["reject"])
            elif "delete" in fields:
                publisher.delete(fields["id"])
            else:
                publisher.publish(Document.from_dict({**fields, "text": "x" * fields.get("padding", 0)}))


class Brood(Stage):
    """Gives every tenth document two children, and drops one in fifty."""

    def process_document(self, doc):
        if doc["number"] % 10 == 0:
            yield from (Document(f"{doc.id}-{n}", version=doc["version"]) for n in (1, 2))
        doc.drop(doc["number"] % 50 == 1)


def brood_of(count, version=1):
    """What the index holds after Feed and Brood."""
    ids = [f"d{number}" for number in range(count) if number % 50 != 1]
    return dict.fromkeys([*ids, *(f"d{number}-{n}" for number in range(0, count, 10) for n in (1, 2))], version)


class Obey(Stage):
    """Does what a document's fields say. It does no harm once there is a file called `cured`."""

    def process_document(self, doc):
        doc["passes"] = doc.get("passes", 0) + 1
        with Path("seen").open("a") as seen:
            seen.write(f"{doc.id}\n")
        while "waitFor" in doc and not Path(doc["waitFor"]).exists():
            time.sleep(0.02)
        if "children" in doc:
            yield from map(Document.from_dict, doc.pop("children"))
        if not Path("cured").exists():
            if "crash" in doc:
                os.kill(os.getpid(), signal.SIGKILL)
            if "raise" in doc:
                raise ValueError(doc["raise"])
            doc["text"] = "x" * doc.get("grow", 0)


class Digest(Stage):
    """Puts a file's digest in place of its content. It refuses every file while there is one called `refuse`."""

    def process_document(self, doc):
        if Path("refuse").exists():
            raise StageError("it is refused")
        doc["digest"] = hashlib.sha256(doc.get_bytes("file_content")).hexdigest()
        doc["had_run_id"] = "run_id" in doc
        del doc["file_content"]


class NeedsBody(Stage):
    def process_document(self, doc):
        if "body" not in doc:
            raise StageError("it has no body")
