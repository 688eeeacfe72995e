"""Looks at a job without running it: `--plan`, and `lucille verify`."""
