"""The lanes that run the pipeline, and the scheduler that hands them their batches."""
