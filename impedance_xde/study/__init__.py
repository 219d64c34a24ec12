"""Running a study. Nothing in or below this package reads a `Case`.

`run` is the entry point: it calls `plan` for the jobs, has an `executor` run each `job`, and adds their
responses. `scan` does that for many studies, and `frequencies` chooses rows that resolve resonances.
"""
