"""A user's own Python mutator, to load beside the plug-in."""
import random


def init(seed):
    random.seed(seed)


def fuzz_count(buf):
    return 50


def fuzz(buf, add_buf, max_size):
    return bytearray(random.randbytes(2))


def deinit():
    pass
