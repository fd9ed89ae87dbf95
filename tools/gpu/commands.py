"""Runs commands into a log under one time limit, and leaves none of their processes behind."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

GRACE_SECONDS = 3


@dataclass(frozen=True)
class Command:
    words: list[str]
    environment: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return shlex.join([*(f"{name}={value}" for name, value in self.environment.items()), *self.words])


def end_process_group(leader: subprocess.Popen[bytes]) -> None:
    """Kills the group. The leader is interrupted first, so that pytest lists its failures and Python its stack."""
    leader.send_signal(signal.SIGINT)
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            leader.wait(GRACE_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGKILL)
    # A process that is stuck in the driver does not end even now, and must not hold up the run.
    with contextlib.suppress(subprocess.TimeoutExpired):
        leader.wait(GRACE_SECONDS)


def run_commands(commands: list[Command], folder: Path, log: Path, seconds: float) -> bool:
    """Runs every command, and returns whether all succeeded. Raises TimeoutExpired when they have used `seconds`."""
    deadline, have_succeeded = time.monotonic() + seconds, True
    with log.open("w", buffering=1) as output:
        for command in commands:
            print(f"$ {command}", file=output)
            process = subprocess.Popen(
                command.words,
                cwd=folder,
                env=os.environ | command.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = process.wait(deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                print(f"\nThe limit of {seconds:.0f} s is reached: killing the process group", file=output)
                raise
            finally:
                end_process_group(process)
            if status < 0:
                print(f"\nThe command was ended by a signal: {signal.strsignal(-status)}", file=output)
            have_succeeded &= status == 0
    return have_succeeded
