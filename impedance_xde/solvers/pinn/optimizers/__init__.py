"""Optimizers for a DeepXDE model. They know the problem only through the model's `data`."""
