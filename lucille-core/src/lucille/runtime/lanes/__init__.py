"""The lanes, each of which takes batches through one instance of the pipeline.

In the runner, `scheduler` hands out batches, by the rules of `lane_choice` and `batch_sizing`. `supervisor` watches
each lane process, and `recovery` decides what is done again after one dies.

In a lane process, `child` starts each `lane`, whose `pipeline` has a `stage_runner` for every stage, or an
`overlapping_runner` for one with `concurrency`.
"""
