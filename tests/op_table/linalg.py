"""Products, linear algebra and Fourier transforms."""

from op_table.rows import CUBE, FLOATS, INEXACT, NUMBERS, X, function, method, row, shaped

for left, right in [
    ((4,), (4,)),
    ((3, 4), (4,)),
    ((4,), (4, 5)),
    ((3, 4), (4, 5)),
    ((1, 4), (4, 1)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (4, 5)),
    ((4,), (2, 4, 5)),
    ((3, 4), (2, 4, 5)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((3, 0), (0, 5)),
]:
    method("matmul", shaped(*left), shaped(*right), dtypes=NUMBERS)
method("mm", X, shaped(4, 2), dtypes=NUMBERS)
method("bmm", CUBE, shaped(2, 4, 5), dtypes=NUMBERS)
method("mv", X, shaped(4), dtypes=NUMBERS)
method("dot", shaped(4), shaped(4), dtypes=NUMBERS)
method("outer", shaped(3), shaped(4))
method("addmm", shaped(2), X, shaped(4, 2), dtypes=NUMBERS)
method("addmm", shaped(3, 2), X, shaped(4, 2), beta=0, alpha=2, dtypes=NUMBERS)

method("addmm_", shaped(3, 2), X, shaped(4, 2), dtypes=NUMBERS)
method("addmv", shaped(3), X, shaped(4), alpha=2, in_place=True, dtypes=NUMBERS)
method("baddbmm", shaped(2, 3, 5), CUBE, shaped(2, 4, 5), beta=3, in_place=True, dtypes=NUMBERS)
method("vdot", shaped(4), shaped(4), dtypes=NUMBERS)
for equation, *shapes in [
    ("ij,kj->ik", (3, 4), (5, 4)),
    ("ii", (3, 3)),
    ("iji->j", (3, 2, 3)),
    ("ba", (2, 3)),
    ("bij, bjk, kl -> lbi", (2, 3, 4), (2, 4, 5), (5, 6)),
    ("...ij,...j->...i", (2, 1, 3, 4), (5, 4)),
    ("i...,j", (2, 3), (4,)),
    ("ij,jk->", (3, 4), (1, 2)),
]:
    row(
        "einsum",
        lambda t, *xs, e=equation: t.einsum(e, *xs),
        *(shaped(*s) for s in shapes),
        dtypes=(*INEXACT, "int64"),
        but=("0-d",) * (len(shapes) > 2),  # PyTorch then leaves its errors to opt_einsum.
    )
function("tensordot", CUBE, shaped(3, 4, 5), dtypes=NUMBERS)
function("tensordot", CUBE, shaped(4, 5, 2), dims=([0, -1], [2, 0]), dtypes=INEXACT)
method("inner", CUBE, shaped(5, 4), dtypes=NUMBERS)
row("kron", lambda t, x, y: t.kron(x.contiguous(), y.contiguous()), X, shaped(2), dtypes=NUMBERS)
method("trace", dtypes=NUMBERS)
function("linalg_vecdot", X, shaped(4), dtypes=INEXACT)
function("linalg_cross", X, shaped(3, 1), dim=0, dtypes=NUMBERS)

# Factorizations amplify rounding, so test_linalg.py has the single-precision dtypes.
DOUBLES = ("float64", "complex128")
SQUARE, TALL, WIDE = shaped(2, 3, 3), shaped(2, 4, 3), shaped(2, 3, 5)


def on_matrices(op, call, *operands, **options):
    """Adds a multiple of the identity to the first operand, which repeated rows would make
    singular."""

    def regular(t, a, *others):
        ridge = t.eye(a.size(-2), a.size(-1), dtype=a.dtype) * t.arange(1, a.size(-1) + 1)
        return call(t, a + 2 * ridge, *others)

    row(op, regular, *operands, dtypes=DOUBLES, **options)


def outer_products(vectors):
    """What does not depend on the phase of each column."""
    return vectors.unsqueeze(-2) * vectors.unsqueeze(-3).conj()


def eigh(t, a, triangle):
    values, vectors = t.linalg.eigh(a + a.mH, triangle)
    return values, outer_products(vectors)


def eig(t, a):
    values, vectors = t.linalg.eig(a)
    order = (values.real + 0.37 * values.imag).argsort()
    return values.gather(-1, order), outer_products(vectors.take_along_dim(order.unsqueeze(-2), -1))


def svd(t, a, full):
    u, s, vh = t.linalg.svd(a, full)
    k = s.shape[-1]
    return (
        tuple(u.shape),
        tuple(vh.shape),
        s,
        u[..., :k].unsqueeze(-2) * vh[..., :k, :].mT.unsqueeze(-3),
    )


on_matrices(
    "linalg_cholesky",
    lambda t, a: [t.linalg.cholesky(a @ a.mH, upper=u) for u in (False, True)],
    SQUARE,
)
on_matrices(
    "cholesky_solve",
    lambda t, a, b: t.cholesky_solve(b, t.linalg.cholesky(a @ a.mH + t.eye(a.shape[-1]))),
    SQUARE,
    WIDE,
)
for shape in (SQUARE, TALL, WIDE):
    on_matrices("linalg_qr", lambda t, a: t.linalg.qr(a), shape)
    on_matrices(
        "linalg_qr",
        lambda t, a: (t.linalg.qr(a, "complete"), t.linalg.qr(a, "r")),
        shape,
        grad=False,
    )
    on_matrices("linalg_lu", lambda t, a: t.linalg.lu(a.flip(-2)), shape)
    on_matrices("linalg_svd", lambda t, a: (svd(t, a, False), svd(t, a, True)), shape)
    on_matrices("linalg_svdvals", lambda t, a: t.linalg.svdvals(a), shape)
    on_matrices("linalg_pinv", lambda t, a: t.linalg.pinv(a), shape)
    on_matrices(
        "linalg_matrix_rank",
        lambda t, a: (t.linalg.matrix_rank(a), t.linalg.matrix_rank(a, atol=4)),
        shape,
    )
on_matrices("linalg_pinv", lambda t, a: t.linalg.pinv(a.detach(), hermitian=True), SQUARE)
on_matrices(
    "linalg_matrix_rank", lambda t, a: t.linalg.matrix_rank(a.triu(1), hermitian=True), SQUARE
)
on_matrices("linalg_eigh", lambda t, a: (eigh(t, a, "L"), eigh(t, a, "U")), SQUARE)
on_matrices(
    "linalg_eigvalsh",
    lambda t, a: [t.linalg.eigvalsh(a, part) for part in "LU"],
    SQUARE,
    grad=False,
)
on_matrices("linalg_eigvalsh", lambda t, a: t.linalg.eigvalsh(a + a.mH), SQUARE)
on_matrices("linalg_eig", eig, SQUARE)
on_matrices("linalg_eigvals", lambda t, a: t.linalg.eigvals(a).abs().sort().values.sum(-1), SQUARE)
for options in (
    {"upper": True},
    {"upper": False, "unitriangular": True},
    {"upper": True, "left": False},
):
    on_matrices(
        "linalg_solve_triangular",
        lambda t, a, b, o=options: t.linalg.solve_triangular(a, b, **o),
        SQUARE,
        shaped(3, 3),
    )
for right in (WIDE, shaped(3), shaped(2, 3), shaped(4, 1, 3, 1)):
    on_matrices("linalg_solve", lambda t, a, b: t.linalg.solve(a, b), SQUARE, right, orders=1)
on_matrices("linalg_solve", lambda t, a, b: t.linalg.solve(a, b, left=False), SQUARE, TALL)
for name in "inv det slogdet matrix_exp".split():
    on_matrices(f"linalg_{name}", lambda t, a, name=name: getattr(t.linalg, name)(a / 4), SQUARE)
on_matrices("linalg_cond", lambda t, a: t.linalg.cond(a), SQUARE, but=("empty",))
on_matrices(
    "linalg_cond", lambda t, a: [t.linalg.cond(a, p) for p in ("fro", 1, -2)], SQUARE, grad=False
)
on_matrices("logdet", lambda t, a: t.logdet(a @ a.mH), SQUARE)
on_matrices(
    "linalg_matrix_power",
    lambda t, a: [t.linalg.matrix_power(a / 4, n) for n in (1, 5, -2)],
    SQUARE,
)
on_matrices("linalg_matrix_power", lambda t, a: t.linalg.matrix_power(a, 0), SQUARE, grad=False)
on_matrices("linalg_lstsq", lambda t, a, b: t.linalg.lstsq(a, b).solution, TALL, shaped(2, 4, 5))
on_matrices(
    "linalg_lstsq",
    lambda t, a, b: t.linalg.lstsq(a, b, driver="gelsd"),
    shaped(4, 3),
    shaped(4, 5),
    grad=False,
)
for order in (2, 1, 0, 3.5, -1, float("inf"), -float("inf")):
    function(
        "linalg_vector_norm",
        CUBE,
        ord=order,
        dim=(0, 2),
        dtypes=INEXACT,
        but=("empty",) * (order == -1),
    )
for order in ("fro", "nuc", 1, -1, 2, -2, float("inf")):
    on_matrices(
        "linalg_matrix_norm", lambda t, a, p=order: t.linalg.matrix_norm(a, p, (2, 1), True), TALL
    )
row(
    "linalg_norm",
    lambda t, x: (t.linalg.norm(x), t.linalg.norm(x, 1), t.linalg.norm(x, 3, 0)),
    X,
    dtypes=INEXACT,
)
row("norm", lambda t, x: (x.norm(), x.norm(1), x.norm(dim=0, keepdim=True)), X, dtypes=INEXACT)
method("dist", X, shaped(4), args=(3,), dtypes=INEXACT)
function("cdist", CUBE, shaped(5, 4), dtypes=FLOATS, orders=1)

EMPTY = ("empty",)  # MKL refuses an empty batch.
for name in "fft ifft rfft irfft hfft ihfft".split():
    function(f"fft_{name}", CUBE, but=EMPTY)
    function(f"fft_{name}", CUBE, but=EMPTY, n=5, dim=1, norm="ortho", dtypes=INEXACT)
    function(f"fft_{name}", shaped(2, 80), n=67, but=EMPTY, norm="forward", dtypes=DOUBLES)
for name in "fft ifft rfft irfft".split():
    function(f"fft_{name}n", CUBE, dtypes=INEXACT)
    function(f"fft_{name}n", CUBE, s=(3, -1), dim=(2, 0), dtypes=DOUBLES)
    function(f"fft_{name}2", CUBE, norm="ortho", dtypes=INEXACT, but=EMPTY)
for name in "fftfreq rfftfreq".split():
    row(f"fft_{name}", lambda t, name=name: [getattr(t.fft, name)(n, 0.5) for n in (1, 4, 5)])
for name in "fftshift ifftshift".split():
    function(f"fft_{name}", CUBE, but=("0-d",))
    function(f"fft_{name}", dim=0, dtypes=FLOATS, but=("0-d",))
