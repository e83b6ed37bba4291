"""The page on which a person checks and names the classes."""
