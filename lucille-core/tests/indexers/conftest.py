import contextlib

import pytest

from lucille import Document, Upsert
from lucille_testing import attach_context


@pytest.fixture
def write():
    """One run of an indexer, with a call for each batch. A dict is an upsert. Returns the failures."""

    def operation(given):
        return Upsert(None, given["id"], given, Document.wrap(given)) if isinstance(given, dict) else given

    def run(indexer, *batches, finishes=True, **context):
        attach_context(indexer, **context)
        indexer.start()
        with contextlib.ExitStack() as stack:
            stack.callback(indexer.stop)
            indexer.validate_connection()
            indexer.prepare()
            failures = [each for batch in batches for each in indexer.send_to_index([*map(operation, batch)]) or ()]
            if finishes:
                indexer.finish()
            return failures

    return run
