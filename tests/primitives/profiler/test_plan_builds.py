"""How a new plan gets its kernels."""

import threading

from primitives import ScopedTimer, host_time
from primitives.runtime.device import Kernel, Launch
from primitives.runtime.launch import Plan


class Builder:
    def __init__(self):
        self.built, self.threads = set(), set()

    def prepare(self, launch):
        self.threads.add(threading.current_thread())
        if launch.kernel not in self.built:
            with host_time.scope(launch.kernel.name):
                self.built.add(launch.kernel)
        return lambda *call: None


def test_only_new_kernels_are_built_in_other_threads_and_the_waiting_timer_gets_them():
    device, launches = Builder(), [Launch(Kernel.of(name), 1, 32, {}) for name in "abc"]
    host_time.clear()
    with ScopedTimer("first call", print=False):
        Plan(device, launches[:2]).queue(0, [])
    assert len(device.threads) > 1
    assert sorted(row[:2] for row in host_time.walk()) == [(0, "first call"), (1, "a"), (1, "b")]
    device.threads.clear()
    Plan(device, launches).queue(0, [])
    assert device.threads == {threading.current_thread()}
