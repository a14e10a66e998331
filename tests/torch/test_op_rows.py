"""Each row of the op table, through PyTorch on the `tensord` device."""

import pytest
import torch
from op_table import ROWS
from op_table.cases import HALVES, REFUSALS, check_a_sample
from op_table.operands import operands_for
from support.compare import assert_same_in_16_bits, flatten, has_complex32, wave
from support.torch_device import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class OnDevice:
    """PyTorch, with new tensors on a device."""

    def __init__(self, device):
        self.device = device

    def __getattr__(self, name):
        return getattr(torch, name)

    def tensor(self, data):
        return torch.tensor(data).to(self.device)


NOT_ATEN = {"vmap_level", "vmap_batch", "vmap_unbatch", "pullback", "call_program", "conform"}


def run_row(row, dtype, layout, device, **options):
    leaves, operands = operands_for(OnDevice(device), row, dtype, layout, **options)
    with torch.device(device):
        results = [
            y for y in flatten(row.function(torch, *operands)) if isinstance(y, torch.Tensor)
        ]
    ends = [y for y in results if y.requires_grad]
    if not (ends and leaves):
        return results, ()
    seeds = [wave(torch, *y.shape).to(y) for y in ends]
    return results, torch.autograd.grad(ends, leaves, seeds, materialize_grads=True)


def check_row(row, dtype, layout):
    try:
        want = run_row(row, dtype, layout, "cpu")
    except REFUSALS:
        return False
    if has_complex32(want):
        return False
    got = run_row(row, dtype, layout, "tensord")
    if dtype in HALVES:
        exact = run_row(row, dtype, layout, "cpu", widened=True)
        assert_same_in_16_bits(got, want, exact, dtype, f"{dtype}, {layout}")
    else:
        assert_close(got, want)
    return True


@pytest.mark.parametrize(
    "row", [row for row in ROWS if row.operands and row.op not in NOT_ATEN], ids=lambda row: row.op
)
def test_a_row_of_the_op_table_gives_the_cpus_results(row, sampler):
    check_a_sample(row, check_row, sampler, 2)
