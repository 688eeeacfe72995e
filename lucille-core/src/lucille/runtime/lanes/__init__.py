"""The lanes, each of which takes batches through one instance of the pipeline.

In the runner, `scheduler` hands out batches, by the rules of `lane_choice` and `batch_sizing`. `supervisor` watches
each lane process, and `recovery` decides what is done again after one dies. `growth` adds a `late_lane` when
`growth_policy` says so, and `ordered_output` puts what a single writer gets back into publish order.

In a lane process, `child` starts each `lane`, whose `pipeline` has a `stage_runner` for every stage, or an
`overlapping_runner` for one with `concurrency`.
"""
