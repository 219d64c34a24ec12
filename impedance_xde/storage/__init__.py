"""The files of an output directory. Every stored name is a string literal here, or a key of a `TypedDict`.

`result_files` reads and writes a result, and `migrations` upgrades those of earlier formats. `checkpoints`
holds unfinished work, and `commit` replaces an earlier result atomically.
"""
