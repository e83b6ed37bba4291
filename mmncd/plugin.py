"""Registers all of mmncd's components. A config names it as custom_imports = dict(imports=["mmncd.plugin"])."""

from mmncd import data, engine, methods, models

__all__ = ["data", "engine", "methods", "models"]
