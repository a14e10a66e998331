"""A tensor above 2^31 elements. It takes 7 GiB in all, so it runs only with --full."""

import numpy as np
import pytest
from support.daemon_process import DaemonProcess

import tensord as td

COUNT = 2**31 + 2**20


@pytest.mark.full
@pytest.mark.parametrize("transport", ["127.0.0.1:0", "unix:{}/s"])
def test_it_uploads_computes_and_downloads(transport, tmp_path):
    period = np.arange(251, dtype=np.uint8)
    array = np.resize(period, COUNT)
    with DaemonProcess(address=transport.format(tmp_path)) as daemon, td.connect(daemon.address):
        x = td.tensor(array)
        x[-1] = array[-1] = 253
        assert (x.argmax().item(), x[[2**31 + 5]].item()) == (COUNT - 1, (2**31 + 5) % 251)
        assert x.sum().item() == array.sum(dtype=np.int64)
        x = x[::-1] + 2
        array += 2
        result = x.cpu().numpy()[::-1]
    for start in range(0, COUNT, 2**26):
        assert np.array_equal(result[start : start + 2**26], array[start : start + 2**26])
