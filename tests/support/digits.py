"""A small stand-in for MNIST, in which only the threes can be mistaken for fives."""

import numpy as np


def write_digits(path, train=300, test=300):
    random = np.random.default_rng(0)
    shapes = random.random((10, 784)) < 0.04
    shapes[3] = shapes[5] | (random.random(784) < 0.02)
    arrays = {}
    for part, count in (("train", train), ("test", test)):
        digits = random.integers(10, size=count)
        lit = shapes[digits] & (random.random((count, 784)) < 0.8)
        arrays |= {
            f"x_{part}": (lit * random.integers(100, 256, lit.shape)).astype(np.uint8),
            f"y_{part}": digits,
        }
    np.savez(path, **arrays)
    return path
