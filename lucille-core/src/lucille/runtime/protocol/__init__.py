"""What crosses between the runner and its lanes: batches one way, receipts the other."""
