"""A result of `discover` as a project: its batches, its classes, what a person has said, and the store of all that."""
