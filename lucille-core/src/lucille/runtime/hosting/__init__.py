"""Where lanes run: on threads of the runner (`thread_host`), or in processes of their own.

In the runner, a `supervisor` starts each process through `spawning`, and watches it. The process runs `child`, and the
two talk over a `channel`.
"""
