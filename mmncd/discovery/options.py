"""What discovery may be asked for. This imports nothing, so that a mistake is answered at once."""

TUNING_METHODS = ("iic", "selex")
METHODS = ("prototypes", "kmeans", *TUNING_METHODS)  # the first is the default
MAX_CLUSTERS = 1000
MAX_ESTIMATE = 200  # past this, the images that a fit looks at hold about ten of each class, too few to count by
UNLABELLED, JUNK = -1, -2  # in place of a class
