"""The cases of a row: each dtype that it takes, in each layout."""

LAYOUTS = ("contiguous", "strided", "broadcast", "0-d", "empty")
HALVES = ("float16", "bfloat16")
# A row that names a dtype also takes these.
NARROWER = {"float32": HALVES, "int32": ("int16", "int8"), "complex128": ("complex64",)}
REFUSALS = (RuntimeError, IndexError, TypeError, ValueError)


def cases_of(row):
    narrower = [narrow for wide in row.dtypes for narrow in NARROWER.get(wide, ())]
    dtypes = dict.fromkeys([*row.dtypes, *narrower])
    cases = [(dtype, layout) for dtype in dtypes for layout in LAYOUTS if layout not in row.but]
    return cases if row.operands else cases[:1]


def check_a_sample(row, check, sampler, sampled, emulated=None):
    """`check` takes a row, a dtype and a layout, and returns whether PyTorch accepted the case.

    The sample grows until it has such a case.
    """
    cases = sampler.shuffled(cases_of(row), key=(row.op, row.operands))
    count = sampler.count(len(cases), sampled, emulated)
    accepted = [check(row, *case) for case in cases[:count]]
    assert any(accepted) or any(check(row, *case) for case in cases[count:]), (
        "the row tests nothing but errors"
    )
