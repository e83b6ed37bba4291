"""Tuning the last blocks of a backbone on a pile, through MMEngine's Runner."""
