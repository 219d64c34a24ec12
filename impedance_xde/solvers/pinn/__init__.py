"""The physics-informed network. Each row imports only from those above it.

| Module | Job |
|---|---|
| `problem`, `weights` | Which field each output is, and a network's state as NumPy arrays |
| `geometry`, `pde` | The chamber, the equation and the wall's conditions as DeepXDE objects. Start here |
| `autodiff`, `network/` | The networks in TensorFlow, and their derivatives |
| `optimizers/`, `model` | Gauss-Newton, L-BFGS and Adam, and the `dde.Model` that trains with them |
| `trainer`, `multipoles/`, `dense/` | Training, refinement, the impedance and its error |
| `gradient_training` | The same by L-BFGS or Adam, as in the paper |
| `solver` | What a sweep sees. Creating it does not import TensorFlow |
"""
