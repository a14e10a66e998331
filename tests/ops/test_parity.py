"""Runs each case in parity/ on tensord and on PyTorch.

A case is a public function of the library. One whose docstring says RAISES must raise the same
built-in class in both. A file's EXPECTED has the right answer where PyTorch does not.
"""

import inspect

import pytest
import torch
from parity import arrays, basics, faults, layers
from support.compare import assert_same, builtin_class, flatten

import tensord as td

CASES = [
    pytest.param(
        case,
        getattr(module, "EXPECTED", {}).get(name),
        id=name,
        marks=[pytest.mark.large]
        * (case in (faults.float32_long_column_mean, faults.view_over_2_31_elements)),
    )
    for module in (arrays, basics, faults, layers)
    for name, case in vars(module).items()
    if inspect.isfunction(case) and not name.startswith("_")
]


@pytest.mark.parametrize(("case", "expected"), CASES)
def test_case_agrees_with_pytorch(case, expected):
    # In the second run the client knows every signature, so that errors may come late.
    for _ in range(2):
        if "RAISES" in (case.__doc__ or ""):
            with pytest.raises(Exception) as theirs:
                case(torch)
            with pytest.raises(builtin_class(theirs.value)):
                case(td)
                td.synchronize()
            assert (td.tensor([2.0]) * 3).item() == 6
            continue
        want = case(torch) if expected is None else torch.from_numpy(expected)
        floats = [pytest.approx(w, rel=2e-5) if isinstance(w, float) else w for w in flatten(want)]
        assert_same(case(td), floats)
