"""The networks in TensorFlow. Stored weights depend on every formula and constant here."""
