"""The error that users can mend themselves."""


class UserError(Exception):
    """Bad input or a bad setting. The message gives the cause and the remedy, in a sentence or two."""
