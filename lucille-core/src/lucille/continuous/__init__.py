"""`lucille run --watch` and `--every`: one run after another, on lanes that stay up."""
