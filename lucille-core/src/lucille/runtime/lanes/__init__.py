"""The inside of a lane, which takes batches through one instance of the pipeline.

A `lane` has a `pipeline`, with a `stage_runner` for every stage, or an `overlapping_runner` for one with `concurrency`.
Beside it, a `surveyor` reads splits through a `split_reader`.
"""
