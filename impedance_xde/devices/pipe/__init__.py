"""A pipe of constant cross-section.

`uniform_pipe` is the device. It takes a solver from `solver_selection` for its `model`, and `evaluator` turns
that solver's sweeps into a response. `model_error` then compares the response with other models of the wall.
"""
