"""What the benchmark times on a GPU. Data is made there, by a formula that both libraries share."""

from workloads import Row


def rows(shrink, peer):
    """`shrink` divides each side, for a rehearsal on emulated GPUs."""
    side = 16384 // shrink
    label = f"{side} x {side} float32"
    return [
        Row(
            f"matmul, {side // 2}^3 bfloat16",
            Product(side // 2),
            Product(side // 2),
            peer,
            20,
            0.97,
            tolerance=2**-6,
            batched=True,
        ),
        *(
            row
            for name, accesses in (
                ("add", 3),
                ("exp", 2),
                ("sum", 1),
                ("row sum", 1),
                ("column sum", 1),
            )
            for row in (
                Row(f"{name}, {label}", Pass(name, side), Pass(name, side), peer, 50, batched=True),
                Row(
                    f"{name}, {label}",
                    Pass(name, side),
                    Pass("copy", side),
                    "copy, bytes/s",
                    50,
                    0.85,
                    tolerance=None,
                    batched=True,
                    weight=accesses / 2,
                ),
            )
        ),
        *(
            Row(f"{name}, {label}", Pass(name, side), Pass(name, side), peer, 50, batched=True)
            for name in ("softmax", "transpose")
        ),
    ]


def noise(t, side, salt):
    """Whole numbers scaled exactly, so that both libraries hold the same bits."""
    index = t.arange(side * side) + salt
    return ((index * index % 1000003 % 2039).float() / 1024).reshape(side, side)


class Product:
    def __init__(self, side):
        self.side = side

    def __call__(self, t):
        a, b = ((noise(t, self.side, salt) - 1).bfloat16() for salt in (0, 5))
        return lambda: a @ b


class Pass:
    """One pass over a square matrix."""

    def __init__(self, name, side):
        self.name, self.side = name, side

    def __call__(self, t):
        a, b = noise(t, self.side, 0), noise(t, self.side, 5)
        return {
            "add": lambda: a + b,
            "exp": a.exp,
            "sum": a.sum,
            "row sum": lambda: a.sum(1),
            "column sum": lambda: a.sum(0),
            "softmax": lambda: a.softmax(1),
            "transpose": lambda: a.T.contiguous(),
            "copy": lambda: b.copy_(a),
        }[self.name]
