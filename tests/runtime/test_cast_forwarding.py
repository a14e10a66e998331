"""A cast that only feeds a product is never stored, and the product has the same bits."""

import pytest
from support.daemon_process import DaemonProcess

import tensord as td

CASTS = [("int8", "bfloat16"), ("int8", "float32"), ("bfloat16", "float32")]
CASTS += [("float8_e4m3fn", "float16"), ("float8_e5m2", "float32")]


@pytest.fixture(scope="module")
def unfused():
    with DaemonProcess("--nofusion") as daemon:
        yield daemon


def operands(stored, wide, rows, depth=531):
    td.manual_seed(0)
    x, weight = (
        td.randn(rows, depth).to(getattr(td, wide)),
        (td.randn(300, depth) * 20).to(getattr(td, stored)),
    )
    td.synchronize()
    return x, weight


PRODUCTS = {
    "linear": lambda x, w: x @ w.T.to(x.dtype),
    "left operand": lambda x, w: w.to(x.dtype) @ x.T,
    "by columns": lambda x, w: x[:, :300] @ w.to(x.dtype),
    "a part of the cast": lambda x, w: x[:, 1:] @ w[3:].to(x.dtype)[2:, 1:].T,
}


def assert_forwarded(unfused, product, *sizes):
    run = td.jit(product)  # Its commands arrive together, whatever the timing.
    run(*(given := operands(*sizes)))
    td.synchronize()
    before = td.stats()["kernel_launches"]
    got = run(*given)
    td.synchronize()
    assert td.stats()["kernel_launches"] - before == 1, sizes
    with td.connect(unfused.address):
        want = product(*operands(*sizes)).tolist()
    assert got.tolist() == want, sizes


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize(("stored", "wide"), CASTS)
def test_the_product_reads_the_original(unfused, stored, wide, name):
    for rows in (1, 3, 13):
        assert_forwarded(unfused, PRODUCTS[name], stored, wide, rows)


@pytest.mark.cuda
@pytest.mark.parametrize(("stored", "wide"), CASTS)
def test_a_gpu_reads_the_original_for_a_few_vectors(unfused, stored, wide):
    def unaligned(x, w):
        return x[:, 1:-15] @ w.to(x.dtype)[:, 1:-15].T

    for rows, product in ((1, PRODUCTS["linear"]), (3, unaligned)):
        assert_forwarded(unfused, product, stored, wide, rows, 1072)


@pytest.mark.parametrize("overwritten", ["original", "copy"])
def test_a_write_between_the_cast_and_the_product_counts(overwritten):
    original = td.ones(300, 300, dtype=td.int8)
    copy = original.bfloat16()
    (original if overwritten == "original" else copy).zero_()
    total = (td.ones(1, 300).bfloat16() @ copy)[0, 0].item()
    assert total == (300 if overwritten == "original" else 0)
