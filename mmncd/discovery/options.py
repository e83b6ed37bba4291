"""What discovery may be asked for. This imports nothing, so that a mistake is answered at once."""

METHODS = ("prototypes", "iic", "kmeans")  # the first is the default
MAX_CLUSTERS = 1000
UNLABELLED, JUNK = -1, -2  # in place of a class
