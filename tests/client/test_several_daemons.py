"""One program with several daemons."""

import threading

import numpy as np
import pytest
from support.daemon_process import DaemonProcess
from support.proxy import Proxy

import tensord as td


@pytest.fixture(scope="module")
def far():
    with DaemonProcess() as daemon:
        yield daemon


@pytest.mark.parametrize("count", [0, 6, 3 << 20])
def test_a_tensor_moves_to_another_daemon_and_back(session, far, count):
    values = np.arange(count).reshape(3, -1).T
    x = td.arange(count).reshape(3, count // 3).T
    with Proxy(far.address, [5 << 20] * 3) as proxy, td.connect(proxy.address) as other:
        moved = x.to(other, td.float64)
        assert moved.dtype == td.float64 and x.to(session) is x
        np.testing.assert_array_equal((moved + td.ones(())).to(session).numpy(), values + 1)


def test_nothing_crosses_sessions_unasked(session, far):
    w = td.ones(2, requires_grad=True)
    with td.connect(far.address) as other:
        with pytest.raises(RuntimeError, match=r"different sessions.*\.to\(session\)"):
            w + td.ones(2)
        with pytest.raises(RuntimeError, match="detach"):
            w.to(other)


def test_each_thread_can_use_a_session_of_its_own(session, far):
    homes, double = {}, td.jit(lambda x: x * 2)

    def work(chosen):
        with chosen.use():
            with td.connect(far.address) as inner:
                assert td.ones(1)._spec.session is inner._client
            result = double(td.ones(1))
            homes[chosen] = result._spec.session, result.item()

    with td.connect(far.address) as other:
        threads = [threading.Thread(target=work, args=(each,)) for each in (session, other)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert homes == {each: (each._client, 2) for each in (session, other)}
        assert td.ones(1)._spec.session is other._client
