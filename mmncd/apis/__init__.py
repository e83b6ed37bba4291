"""What users call: each command of the command line is a function here."""
