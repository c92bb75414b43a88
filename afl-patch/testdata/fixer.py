"""A user's Python mutator that only post-processes."""


def init(seed):
    pass


def post_process(buf):
    return buf


def deinit():
    pass
