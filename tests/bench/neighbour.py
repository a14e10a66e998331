"""How long a small request takes while another session multiplies large matrices."""

import statistics
import time

from support.processes import start_client

import tensord as td

REQUESTS = 3000
TARGET_MS = 20
TENANT = """
    a = td.randn(4096, 4096)
    print()
    while True:
        products = [a @ a for _ in range(3)]
        td.synchronize()
"""


def report(address):
    tenant = start_client(TENANT, address)
    try:
        tenant.stdout.readline()
        with td.connect(address):
            x, w = td.randn(8, 256), td.randn(256, 256)
            times = []
            for _ in range(REQUESTS):
                time.sleep(0.002)
                start = time.perf_counter()
                (x @ w).relu().sum().item()
                times.append((time.perf_counter() - start) * 1e3)
        assert tenant.poll() is None, tenant.stderr.read()
    finally:
        tenant.terminate()
        tenant.communicate()
    p99 = statistics.quantiles(times, n=100)[-1]
    print(
        f"a small layer beside 4096^3 matmuls: median {statistics.median(times):.2f} ms, "
        f"p99 {p99:.2f} ms  target < {TARGET_MS} {'met' if p99 < TARGET_MS else 'MISSED'}"
    )
