"""Special functions, and draws from distributions that need them."""

import torch

from op_table.rows import FLOATS, POSITIVE, UNIT, X, function, pair

for name in "erfcx i0 i0e i1 i1e log_ndtr".split():
    function(f"special_{name}", dtypes=FLOATS, orders=1 + name.startswith(("e", "l")))
function("special_ndtri", UNIT, dtypes=FLOATS)
function("special_airy_ai", dtypes=FLOATS, grad=False)
for name in """bessel_j0 bessel_j1 bessel_y0 bessel_y1 modified_bessel_k0 modified_bessel_k1
        scaled_modified_bessel_k0 scaled_modified_bessel_k1""".split():
    function(f"special_{name}", POSITIVE, dtypes=FLOATS, grad=False)
for name in ("gammainc", "gammaincc"):
    function(f"special_{name}", POSITIVE, POSITIVE, dtypes=FLOATS, grad=False)
pair(
    "special_zeta",
    lambda t, x, q: t.special.zeta(x.detach() + 1, q),
    lambda x, q: torch.special.zeta(x.detach() + 1, q),
    POSITIVE,
    POSITIVE,
)

# Only draws whose outcome is certain. test_random.py looks at the distributions.
pair(
    "standard_gamma",
    lambda t, a: t.standard_gamma(a) > 0,
    lambda a: torch._standard_gamma(a) > 0,
    POSITIVE,
    grad=False,
)
pair(
    "binomial",
    lambda t, n, x: t.binomial(n.ceil(), (x > 0).to(n.dtype)),
    lambda n, x: torch.binomial(n.ceil(), (x > 0).to(n.dtype)),
    POSITIVE,
    X,
    grad=False,
)
