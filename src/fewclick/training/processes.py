"""Starting the processes of a team.

On one machine the caller leads, and its helpers get the prepared scans through a pipe. So scans are described once,
and the user's script is not run again, as it would be by `multiprocessing` or by Fabric's own launcher.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fewclick.core.errors import InputError
from fewclick.core.ranks import Rank, launched_rank
from fewclick.geometry.jit import set_thread_count, thread_count
from fewclick.training.team import LostProcessError, Team, join

Help = Callable[[Team, torch.device], object]
"""What a helper does. It must survive pickling."""


def check_devices(count: int | None, device: torch.device) -> None:
    if count is None:
        return
    if count < 1:
        raise InputError(f"the number of devices must be at least 1, not {count}")
    if (launched := launched_rank().count) > 1:
        if launched % count:
            raise InputError(f"{launched} processes were started, one a device, which does not fit --devices {count}")
    elif device.type == "cuda" and count > (gpus := torch.cuda.device_count()):
        raise InputError(f"--devices {count} needs as many GPUs, but torch sees {gpus}")
    elif device.type == "cpu" and count > max(cores := os.cpu_count() or 1, 2):
        raise InputError(
            f"--devices {count} needs as many GPUs or cores, but there are {cores} cores and no GPU in use"
        )


@contextmanager
def assemble(count: int | None, device: torch.device, helping: Callable[[], Help]) -> Iterator[Team]:
    """The processes that a launcher started, or else this one and `count − 1` helpers."""
    check_devices(count, device)
    if (rank := launched_rank()).count > 1:
        with _threads(torch.get_num_threads()):  # which is the number that launchers set
            team = join(rank, device)
            atexit.register(team.leave)  # and no sooner, since the program may train again
            yield team
    elif count is None or count == 1:
        yield Team()
    else:
        with _with_helpers(count, device, helping()) as team:
            yield team


@dataclass(frozen=True)
class _Seat:
    rank: Rank
    device: torch.device
    store_path: str
    threads: int

    def store(self) -> Any:
        return torch.distributed.FileStore(self.store_path, -1)  # type: ignore[attr-defined]


@contextmanager
def _with_helpers(count: int, device: torch.device, work: Help) -> Iterator[Team]:
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fewclick-", ignore_cleanup_errors=True))
        cleanup.enter_context(_loopback_only())
        threads = max(1, torch.get_num_threads() // count)
        leader, *seats = (
            _Seat(Rank(at, count, at), _nth_after(device, at), str(Path(folder, "store")), threads)
            for at in range(count)
        )
        helpers = [cleanup.enter_context(_helper_process()) for _ in seats]
        with suppress(OSError):  # a helper has died, which is noticed next
            for helper, seat in zip(helpers, seats, strict=True):
                assert helper.stdin
                pickle.dump((seat, work), helper.stdin, pickle.HIGHEST_PROTOCOL)
                helper.stdin.flush()
        store = leader.store()
        while not store.check([f"ready {seat.rank.number}" for seat in seats]):
            if any(helper.poll() is not None for helper in helpers):
                raise InputError("a training process could not start; its own message is above")
            time.sleep(0.05)
        cleanup.enter_context(_threads(threads))
        team = join(leader.rank, device, store)
        cleanup.callback(team.leave)
        for helper in helpers:  # first, so that none is in the middle of an exchange
            cleanup.callback(helper.kill)
        yield team


def _nth_after(device: torch.device, count: int) -> torch.device:
    return device if device.type == "cpu" else torch.device("cuda", (device.index + count) % torch.cuda.device_count())


@contextmanager
def _helper_process() -> Iterator["subprocess.Popen[bytes]"]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-P", "-c", f"import {__name__} as helper; helper.serve()"]
    # In a session of its own, Ctrl-C reaches only the leader.
    helper = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)
    try:
        yield helper
    finally:
        helper.kill()
        with suppress(OSError):
            helper.communicate()


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Gloo and NCCL would otherwise listen on the machine's network."""
    loopback = next((name for _, name in socket.if_nameindex() if name in ("lo", "lo0")), "")
    unset = [name for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if loopback and name not in os.environ]
    os.environ.update(dict.fromkeys(unset, loopback))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


@contextmanager
def _threads(count: int) -> Iterator[None]:
    in_torch, in_numba = torch.get_num_threads(), thread_count()
    torch.set_num_threads(count)
    set_thread_count(min(count, in_numba))
    try:
        yield
    finally:
        torch.set_num_threads(in_torch)
        set_thread_count(in_numba)


def serve() -> None:
    """A helper's whole life. It ends when its leader does, since the pipe then closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    try:
        seat, work = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return
    # On Windows, a read that waits on stdin itself blocks the loading of libraries.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=_exit_with_leader, args=[pipe], daemon=True).start()
    store = seat.store()
    store.set(f"ready {seat.rank.number}", "")
    try:
        with _threads(seat.threads):
            work(join(seat.rank, seat.device, store), seat.device)
    except LostProcessError:
        os._exit(1)
    except InputError as error:
        print(f"Process {seat.rank.number}: {error}", file=sys.stderr, flush=True)
        os._exit(2)
    _exit_with_leader(pipe)


def _exit_with_leader(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(0)
