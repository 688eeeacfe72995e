"""The way from a finished document into the index: operations, batches and retries."""
