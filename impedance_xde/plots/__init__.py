"""Figures of results, comparisons and chambers. `result` draws all those of a result."""
