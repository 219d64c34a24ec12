"""Imports DeepXDE on TensorFlow in float64, quietly and whatever the user's environment says."""

import contextlib
import io
import os
import sys
import warnings

from ...errors import InputError

os.environ.update(
    DDE_BACKEND="tensorflow",
    KERAS_BACKEND="tensorflow",
    TF_USE_LEGACY_KERAS="0",
    TF_CPP_MIN_LOG_LEVEL="3",
    TF_ENABLE_ONEDNN_OPTS="0",  # It has no float64 kernels, and announces itself.
)

for package, get_backend_name in (
    ("deepxde", lambda module: module.backend.backend_name),
    ("keras", lambda module: module.backend.backend()),
):
    if package in sys.modules and (backend := get_backend_name(sys.modules[package])) != "tensorflow":
        raise InputError(
            f'the network needs the backend "tensorflow", but {package} was imported with "{backend}"; '
            'import it after the first solve, or use method = "bem"'
        )

# Under mpirun, DeepXDE would demand Horovod.
hidden_variables = {name: os.environ.pop(name) for name in ["OMPI_COMM_WORLD_SIZE"] if name in os.environ}
with (
    contextlib.redirect_stdout(io.StringIO()),
    contextlib.redirect_stderr(io.StringIO()),
    warnings.catch_warnings(action="ignore"),
):
    import deepxde as dde
    import keras
    import tensorflow as tf

    dde.config.set_default_float("float64")
    dde.config.disable_xla_jit()  # It is on with a GPU, and cannot compile conditions that call NumPy.
os.environ.update(hidden_variables)

__all__ = ["dde", "keras", "tf"]
