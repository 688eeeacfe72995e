"""The runner's side of the lanes: which gets what, and how many there are.

`scheduler` is the transport of a run on one machine. It gives each batch to the lane that `lane_choice` picks, and
each split to the lane that `surveys` picks. `recovery` decides what is done again after a lane dies. `growth` adds a
`late_lane` when `growth_policy` says so, and `ordered_output` puts what a single writer gets back into publish order.
"""
