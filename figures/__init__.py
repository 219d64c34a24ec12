"""The figures of the paper, and one of error against time."""
