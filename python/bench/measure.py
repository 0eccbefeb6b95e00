"""The time and the memory of a command and its children. It needs Linux."""

import contextlib
import re
import resource
import statistics
import subprocess
import threading
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The sum of each process's peak resident memory, as last seen in samples 50 ms apart."""


def medians(
    commands: dict[str, list[str]], folder: str, rounds: int, passed: int
) -> dict[str, Cost]:
    """Run the commands in turn, and print and return their medians. Each must print `passed`."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(_cost(command, folder, passed))
    found = {
        name: Cost(*map(statistics.median, zip(*it, strict=True))) for name, it in costs.items()
    }
    for name, (seconds, cpu_seconds, megabytes) in found.items():
        print(f"{name:16}{seconds:7.2f} s{cpu_seconds:7.2f} s of CPU{megabytes:7.0f} MB")
    return found


def _cost(command: list[str], folder: str, passed: int) -> Cost:
    peaks: dict[int, int] = {}
    has_ended = threading.Event()

    def sample(pid: int) -> None:
        with contextlib.suppress(OSError):
            for peak in re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                peaks[pid] = int(peak) * 1024
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                sample(int(child))

    def keep_sampling(pid: int) -> None:
        while not has_ended.wait(0.05):
            sample(pid)

    start, cpu_before = time.perf_counter(), _cpu_of_children()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        threading.Thread(target=keep_sampling, args=[process.pid], daemon=True).start()
        printed = process.communicate()[0]
    seconds = time.perf_counter() - start
    has_ended.set()
    if process.returncode != 0 or printed.split() != [str(passed)]:
        raise SystemExit(f"{command} printed {printed!r}, and not {passed}")
    return Cost(seconds, _cpu_of_children() - cpu_before, sum(peaks.values()) / 1e6)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
