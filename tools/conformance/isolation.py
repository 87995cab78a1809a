"""Judges cases in a child process, so that a crash or a hang is only the verdict on one of them."""

import collections
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

Judge = Callable[[Any], tuple[str, str]]


def _work(judge: Judge, cases: Sequence[Any], verdicts: Connection) -> None:
    for case in cases:
        verdicts.send(judge(case))


def judge_all(judge: Judge, cases: Sequence[Any], time_limit: float) -> Iterator[tuple[str, str]]:
    """Gives a verdict and its detail for each case. If one kills or stalls the child, another takes those left."""
    left = collections.deque(cases)
    while left:
        verdicts, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=_work, args=(judge, list(left), sender), daemon=True)
        child.start()
        sender.close()
        while left:
            left.popleft()
            if not verdicts.poll(time_limit):
                yield "fault", f"no answer in {time_limit} s"
                break
            try:
                yield verdicts.recv()
            except EOFError:
                child.join()
                yield "fault", f"exit {child.exitcode}"
                break
        child.kill()
