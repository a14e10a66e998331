"""Apple's GPUs, which no daemon has."""


def is_available() -> bool:
    return False


def is_built() -> bool:
    return False
