"""The maths, as plain functions on tensors and arrays."""
