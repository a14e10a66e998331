"""A pytest plugin that prints each failure at once, and a line for each file as it is finished.

So a run that is stopped early has already said all that it knows.
"""

import collections
import time

import pytest


class LiveReport:
    def __init__(self, terminal):
        self.terminal, self.start = terminal, time.monotonic()
        self.sizes, self.outcomes = collections.Counter(), collections.defaultdict(dict)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids):
        self.sizes = collections.Counter(name.partition("::")[0] for name in ids)

    def pytest_report_teststatus(self, report):
        is_counted = report.when == "call" or not report.passed
        return report.outcome if is_counted else "", "", ""  # With no dot for each test.

    def pytest_runtest_logreport(self, report):
        file = report.nodeid.partition("::")[0]
        outcomes = self.outcomes[file]
        if not report.passed or report.nodeid not in outcomes:
            outcomes[report.nodeid] = report.outcome
        if report.failed:
            self.say(f"FAILED {report.nodeid}\n{report.longreprtext}")
        if report.when == "teardown":
            self.sizes[file] -= 1
            if self.sizes[file] == 0:
                counts = collections.Counter(outcomes.values())
                self.say(f"{file}: " + ", ".join(f"{n} {word}" for word, n in counts.items()))

    def say(self, text):
        self.terminal.write_line(f"[{time.monotonic() - self.start:3.0f} s] {text}")
        self.terminal.flush()


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(
            LiveReport(config.pluginmanager.getplugin("terminalreporter"))
        )
