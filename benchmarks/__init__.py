"""Timings against the peers, and a survey of the error bars."""
