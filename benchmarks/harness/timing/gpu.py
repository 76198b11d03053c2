"""Timing on the GPU: which clock suits a call, and how its samples are taken."""

import functools
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from time import perf_counter

from ..record.flags import Flag
from ..record.kernels import Breakdown
from ..record.offer import Offer
from . import memory
from .activity import Activity, contradiction, span, summarise
from .baselines import BASELINE_SAMPLES, BASELINE_SPIN, Baselines
from .host import Action, Host
from .jax_work import jax_arrays, wait_for_jax
from .monitor import Monitor
from .pacing import WARMING_REST, Pacer
from .profiling import Profiler, find_profiler
from .sampling import FULL, Rule, Samples, collect, settle
from .stopwatch import SPIN_KERNEL, Reading, Stopwatch

SHORTEST_SPIN, LONGEST_SPIN = 30e-6, 0.5  # seconds
RECORDING_SPIN = 2e-3  # at most, since a kernel's own length is the same however late it starts
FEWEST_RECORDINGS, MOST_RECORDINGS, RECORDING_SECONDS = 3, 7, 0.01
AGREEING_RECORDINGS = 0.02  # calls whose lengths lie this close need no more
# An idle GPU takes a moment to raise its clocks.
IDLE_SECONDS, WAKING_SECONDS = 0.5, 0.01
RESTED_TIME_FACTOR = 2  # rests take most of a rule's time, which would leave the fewest samples
RESTED_SPIN = 1e-3  # a host that has slept is several times slower to queue a call
# The most that late launches may lengthen the spin by: a factor, and seconds.
SPIN_GROWTH, MOST_SPIN_ADDED = 8, 2e-3
PROBE_SAMPLES, RECORDED_SAMPLES = 3, 7
# A call may have many launches if it is slower to queue than a few, by this share of its time.
QUEUING_SHARE = 0.08
LONGEST_JOIN = 3.2e-6  # that holding and joining the streams adds to a reading
# Beyond these, that is under 1% of a call, or under 2% for the rare stream that takes all of it.
LONGEST_CORRECTED, LONGEST_RECORDED = 400e-6, 150e-6
CLEARLY_SHORTER = 0.8  # what our stream alone reads, over the whole, is under this by no chance
# What lasting lines must save to be told from noise, and a call to which they are under 1%.
LASTING_SECONDS, LASTING_SHARE, LONGEST_PROBED = 0.6e-6, 0.01, 10e-3
LONGEST_IDLE_WAIT = 30e-6  # for a GPU that has nothing left to do
LONGEST_TAIL = 0.03  # of a call
# Limits of the hardware: a margin on memory's own rate, and how many times as quick L2 can be.
MEMORY_MARGIN, L2_FACTOR = 1.1, 4
# For each multiprocessor and cycle, with the narrowest sparse type: up to Hopper, and after.
MOST_FLOPS = 1 << 14, 1 << 16


class _Waits(Exception):
    """No spin hides the call's launches."""


class Gpu(Host):
    on_gpu = True

    def __init__(self) -> None:
        import cupy

        self.xp = cupy
        self._device = cupy.cuda.Device()
        self.memory = self._device.mem_info[1]
        self._watch = Stopwatch(cupy)
        self.bare_launch = self._watch.bare_launch  # a yardstick for a call's wall time
        self._monitor = Monitor(self._device.pci_bus_id)
        self._pacer = Pacer(self._watch.clock)
        self._last_busy = self._clock = 0.0
        self._baselines = Baselines(cupy, self._watch)

    def time(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        self._watch.follow_stream()
        self._watch.drops_lasting = True
        self._watch.prepare(None, self.warm)  # an earlier case may have left some
        self._watch.drops_lasting = bool(jax_arrays())  # whose calls are not probed for them
        if perf_counter() > self._last_busy + IDLE_SECONDS:
            self._keep_busy(lambda: self._watch.prepare(None), WAKING_SECONDS)
        self._pacer.start()
        try:
            how = self._time_jax if jax_arrays() else self._time_by_events
            samples = how(call, restore, rule)
        except _Waits:
            loop = self.loop(call, restore, rule)
            samples = Samples(loop.values, loop.number, Flag.WALL | Flag.SYNCHRONISES, loop=loop)
        samples.flags |= Flag.WARM if self.warm else Flag(0)
        samples.clock = self._clock = self._watch.clock()
        self._last_busy = perf_counter()
        return samples

    def loop(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        samples = super().loop(call, restore, rule)
        # Or the next samples would start at the power cap.
        samples.flags |= Flag.CAPPED if self._pacer.recover() else Flag(0)
        return samples

    def _time_by_events(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        queuing = self._warm_up(call, restore, rule)
        if (spin := _spin_for(queuing)) > LONGEST_SPIN:
            raise _Waits
        samples = self._sample(call, restore, rule, spin)
        if not self.warm and self._has_lasting_lines(call, restore, spin, samples):
            samples = self._sample(call, restore, rule, spin)
        if not self._watch.sees_all_streams:
            self._require_one_stream(call, restore)
        median = statistics.median(samples.values)
        if median <= self._baselines.no_work:  # the spin has hidden all that the call does
            return self.wall_time(call, restore, rule)
        if queuing > QUEUING_SHARE * median + self._baselines.queuing_a_few:
            samples.empty_launch = self._baselines.launch_in_a_chain
        if median >= LONGEST_CORRECTED:
            return samples
        # Holding and joining the other streams takes time too, which is no part of the call.
        alone = self._least_alone(call, restore, spin)
        if alone <= self._baselines.no_work or alone + LONGEST_JOIN < CLEARLY_SHORTER * median:
            samples.loop = self.loop(call, restore, rule)  # before CUPTI can slow it
            waits = self._waits_around(call, restore, spin, median)
            samples.values = [
                max(value - waits, self._baselines.no_work) for value in samples.values
            ]
        elif self._watch.stream.ptr and median - alone < LONGEST_JOIN:
            return self._sample(call, restore, rule, spin, alone=True)
        return samples

    def _has_lasting_lines(
        self, call: Action, restore: Action | None, spin: float, samples: Samples
    ) -> bool:
        """Whether it reads clearly longer once the lines that outlive a flush are gone too. The
        stopwatch then goes on dropping them. Any other call is sampled without that."""
        median = statistics.median(samples.values)
        limit = median + max(LASTING_SECONDS, LASTING_SHARE * median)
        self._watch.drops_lasting = True
        self._watch.drops_lasting = median < LONGEST_PROBED and all(
            self._pacer.after(self._read(call, restore, self._spin_now(spin)).seconds) > limit
            for _ in range(PROBE_SAMPLES)
        )
        return self._watch.drops_lasting

    def _sample(
        self, call: Action, restore: Action | None, rule: Rule, spin: float, alone: bool = False
    ) -> Samples:
        hidden, longest = list[bool](), min(SPIN_GROWTH * spin, spin + MOST_SPIN_ADDED)
        late_at_longest = 0

        def sample() -> float:
            nonlocal spin, late_at_longest
            reading = self._read(call, restore, self._spin_now(spin), alone)
            hidden.append(reading.hidden)
            late_at_longest += spin == longest
            if late_at_longest >= PROBE_SAMPLES and not any(hidden):
                raise _Waits
            spin = spin if reading.hidden else min(2 * spin, longest)
            return reading.seconds

        samples = self._collect(sample, rule)
        hidden = hidden[-len(samples.values) :]
        # A few late launches are hiccups of the host. If most are late, the call itself waits.
        if 2 * sum(hidden) <= len(hidden):
            raise _Waits
        samples.values = [v for v, kept in zip(samples.values, hidden, strict=True) if kept]
        return samples

    def _time_jax(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        def whole_call() -> None:
            wait_for_jax(call())

        whole_restore = (lambda: wait_for_jax(restore())) if restore else None
        self._warm_up(whole_call, whole_restore, rule)
        loop = self.loop(call, restore, rule)  # before CUPTI can slow it
        values = []
        if profiler := _with_cupti():
            with profiler.session() as session:
                spin = min(_spin_for(self._warm_up(whole_call, whole_restore, rule)), LONGEST_SPIN)
                if session.complete:
                    samples = self._collect(
                        lambda: span(self._record(whole_call, whole_restore, spin, profiler)), rule
                    )
                    values = samples.values
        if not values:
            return Samples(loop.values, loop.number, Flag.WALL | Flag.SYNCHRONISES, loop=loop)
        if not statistics.median(values):
            samples = self.wall_time(whole_call, whole_restore, rule)
        elif not all(values):
            raise RuntimeError("only some calls start work on the GPU, so they have no one time")
        samples.flags |= Flag.SPAN
        samples.loop = loop
        return samples

    def _warm_up(self, call: Action, restore: Action | None, rule: Rule) -> float:
        """Gives the seconds that the host takes to queue the call."""
        queuing = []

        def rehearse() -> float:
            self._watch.prepare(restore, self.warm)
            queued, ended = self._watch.rehearse(call)
            queuing.append(queued)
            return self._pacer.after(ended, WARMING_REST)

        self._pacer.after_warm_up(settle(rehearse, rule))
        return statistics.median(queuing[-PROBE_SAMPLES:])

    def _collect(self, sample: Callable[[], float], rule: Rule) -> Samples:
        def paced() -> float:
            return self._pacer.after(sample())

        if not self._pacer.resting:
            samples = collect(paced, rule, on_gpu=True)
        if self._pacer.resting:  # perhaps only since the last lines, whose samples are then mixed
            longer = replace(rule, seconds=RESTED_TIME_FACTOR * rule.seconds)
            samples = collect(paced, longer, on_gpu=True)
            samples.flags |= Flag.RESTED
        return samples

    def _spin_now(self, spin: float) -> float:
        return max(spin, RESTED_SPIN) if self._pacer.resting else spin

    def _read(
        self, call: Action, restore: Action | None, spin: float, alone: bool = False
    ) -> Reading:
        self._watch.prepare(restore, self.warm)
        return self._watch.read(call, spin, alone)

    def _least_alone(self, call: Action, restore: Action | None, spin: float) -> float:
        """What our own stream reads. A late launch only adds to it."""
        readings = []
        for _ in range(PROBE_SAMPLES):
            readings.append(self._read(call, restore, spin, alone=True).seconds)
            self.synchronize()
        return min(readings)

    def _waits_around(
        self, call: Action, restore: Action | None, spin: float, median: float
    ) -> float:
        """For a call that ends on another stream. On an H200 they take 0.5 us for most streams
        and 2.6 us for a few, and only the length of the kernels themselves can tell which."""
        profiler = _with_cupti() if median < LONGEST_RECORDED else None
        if profiler is None:
            return self._baselines.usual_waits
        with profiler.session() as session:
            if not session.complete:
                return self._baselines.usual_waits
            spin = max(spin, BASELINE_SPIN)

            def length(work: Action, before: Action | None) -> float:
                records = (
                    self._record(work, before, spin, profiler) for _ in range(RECORDED_SAMPLES)
                )
                return statistics.median(map(span, records))

            # What it would read on our own stream.
            expected = length(call, restore) + self._baselines.launch
            expected -= length(self.bare_launch, None)
        return min(max(median - expected, 0.0), LONGEST_JOIN)

    def _require_one_stream(self, call: Action, restore: Action | None) -> None:
        waits = []
        for _ in range(PROBE_SAMPLES):
            self._watch.prepare(restore, self.warm)
            self.synchronize()
            self._watch.read(call, 0)
            read = perf_counter()
            self.synchronize()
            waits.append(perf_counter() - read)
        if min(waits) > LONGEST_IDLE_WAIT:
            raise RuntimeError(
                "the call leaves work on another stream, which only a driver for CUDA 12.5 or "
                "later can time. Update it, or make the current stream wait for that work"
            )

    def trace(
        self,
        call: Action,
        restore: Action | None,
        profiler: Profiler,
        longest: float,
        complete: bool,
    ) -> tuple[Breakdown, str]:
        """The kernels of a call that has run once, and how they contradict its longest sample.

        Call it within the profiler's session.
        """
        self._watch.follow_stream()
        self._watch.drops_lasting = True
        self._pacer.start()
        own_call = call
        if jax_arrays():
            call = lambda: wait_for_jax(own_call())  # noqa: E731
        # A new instance may need as long to settle as the timed one did.
        for rule in (replace(FULL, warm_calls=1, warm_seconds=0), FULL):
            spin = min(_spin_for(self._warm_up(call, restore, rule)), RECORDING_SPIN)
            calls = self._recordings(call, restore, spin, profiler)
            if not (fault := contradiction(calls, longest)):
                break
        return summarise(calls, complete, profiler.clock), fault

    def _recordings(
        self, call: Action, restore: Action | None, spin: float, profiler: Profiler
    ) -> list[list[Activity]]:
        calls: list[list[Activity]] = []
        lengths, deadline = [], perf_counter() + RECORDING_SECONDS
        while len(calls) < MOST_RECORDINGS:
            calls.append(self._record(call, restore, spin, profiler))
            lengths.append(self._pacer.after(span(calls[-1])))
            agree = max(lengths) <= (1 + AGREEING_RECORDINGS) * min(lengths)
            if len(calls) >= FEWEST_RECORDINGS and (agree or perf_counter() > deadline):
                break
        return calls

    def _record(
        self, call: Action, restore: Action | None, spin: float, profiler: Profiler
    ) -> list[Activity]:
        """One call's activity, in the conditions of a sample."""
        self._watch.prepare(restore, self.warm)
        self.synchronize()
        with profiler.record() as recording:
            self._watch.hold(self._spin_now(spin))
            call()
            self.synchronize()
        if recording.dropped:
            raise RuntimeError(f"the profiler dropped {recording.dropped:,} records")
        twice = "graph" if recording.complete else None  # CUPTI gives its nodes as well
        return [a for a in recording.activities if a.name != SPIN_KERNEL and a.kind != twice]

    def _keep_busy(self, work: Action, seconds: float) -> None:
        deadline = perf_counter() + seconds
        while perf_counter() < deadline:
            work()
            self.synchronize()

    def _large_copy(self) -> tuple[Action, int]:
        size = min(1 << 30, self._device.mem_info[0] // 4)
        source, target = self.xp.empty(size, "uint8"), self.xp.empty(size, "uint8")
        source.data.memset(0x5A, size)

        def copy() -> None:
            target.data.copy_from_device_async(source.data, size)

        self._keep_busy(copy, 10 * WAKING_SECONDS)  # the first work of a run
        return copy, size

    def pause(self, offer: Offer) -> Offer:
        other = super().pause(offer)
        if self.wait_for_turn:  # the GPU takes a moment to change from one process to another
            self.bare_launch()
            self.synchronize()
        return other

    def _stands_alone(self, call: Action, restore: Action | None) -> bool:
        """Whether the GPU has all but finished by the time that the call returns."""
        if restore:
            return True
        returned, ended = self.one_call(call, None)
        return ended - returned < LONGEST_TAIL * returned

    def _pace_call(self) -> None:
        super()._pace_call()
        self.bare_launch()

    @functools.cached_property
    def _round_trip(self) -> float:
        return statistics.median(
            self._batch(self.bare_launch, None, 1) for _ in range(BASELINE_SAMPLES)
        )

    def cannot_do(self, amounts: Mapping[str, float], time: Samples) -> bool:
        if time.flags & (Flag.WALL | Flag.SYNCHRONISES) == Flag.WALL:
            return super().cannot_do(amounts, time)
        chip, seconds = self._device.attributes, statistics.median(time.values)
        # Two transfers a cycle, with the clocks in kHz and the width in bits.
        streamed = 250 * chip["MemoryClockRate"] * chip["GlobalMemoryBusWidth"] * seconds
        most_bytes = min(MEMORY_MARGIN * streamed + chip["L2CacheSize"], L2_FACTOR * streamed)
        cycles = 1e3 * chip["ClockRate"] * chip["MultiProcessorCount"] * seconds
        most_flops = MOST_FLOPS[int(self._device.compute_capability) >= 100] * cycles
        return amounts.get("bytes", 0) > most_bytes > 0 or amounts.get("flops", 0) > most_flops

    def peak_memory(self, call: Action, restore: Action | None) -> int:
        """The most device memory that one more call takes, in bytes."""
        self.wait(restore() if restore else None)
        peak = memory.peak_memory(self.xp, call)
        self.synchronize()
        return peak

    def held_memory(self) -> memory.Held:
        self.wait(None)
        return memory.held_memory(self.xp)

    def retained_memory(
        self, call: Action, restore: Action | None, since: memory.Held, number: int
    ) -> int:
        def held() -> memory.Held:
            """Without what another program may have taken."""
            now = self.held_memory()
            is_shared = now.other != since.other and Flag.SHARED in self.disturbances()
            return now._replace(other=since.other) if is_shared else now

        calls = functools.partial(self._batch, call, restore)
        retained = memory.retained_memory(held, calls, since, number)
        self._pacer.recover()
        return retained

    def wait(self, result: object) -> None:
        wait_for_jax(result)
        self.synchronize()

    def synchronize(self) -> None:
        self._device.synchronize()

    def disturbances(self) -> Flag:
        return self._monitor.disturbances(self.idle_workers, self._pacer.is_full(self._clock))

    def tidy(self) -> None:
        self._device.use()
        self.xp.cuda.Stream.null.use()
        self._watch.follow_stream()
        # Pools spare each case its cudaMalloc, but must not starve one another.
        if self._device.mem_info[0] < self.memory // 2:
            self.xp.get_default_memory_pool().free_all_blocks()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()


def _with_cupti() -> Profiler | None:
    profiler = find_profiler()
    return None if profiler is None or profiler.blind_spot else profiler


def _spin_for(queuing: float) -> float:
    return 2 * queuing + SHORTEST_SPIN
