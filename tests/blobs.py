"""Features with a known answer, shared by the tests of the estimator."""

import numpy as np

WIDTH, NUM_KNOWN = 48, 6
CENTRES = np.random.default_rng(0).normal(size=(40, WIDTH))


def draw(sizes, seed=1, noise=0.4, nuisance=4.0):
    """Features and classes. Three axes, shared by all classes, vary far more than the classes differ."""
    classes = np.repeat(list(sizes), list(sizes.values())).astype(int)
    scale = np.r_[[nuisance] * 3, [noise] * (WIDTH - 3)]
    features = CENTRES[classes] + scale * np.random.default_rng(seed).normal(size=(len(classes), WIDTH))
    return features.astype(np.float32), classes


def novel(*sizes):
    return dict(enumerate(sizes, NUM_KNOWN))


KNOWN = draw(dict.fromkeys(range(NUM_KNOWN), 25), seed=0)


def joined(pile, known=KNOWN):
    """X and y, with the pile first."""
    return np.concatenate([pile, known[0]]), np.concatenate([np.full(len(pile), -1), known[1]])
