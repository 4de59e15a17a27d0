"""Keeps a worker busy: it runs ahead, while the host judges earlier cases and prepares later ones."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from math import prod

from ...adapters.process import Ticket, Worker
from ...oracle.judge import Outcome
from .trial import Trial

_BATCH, _AHEAD = 16, 128  # small cases in one message, and in flight


def load(trial: Trial) -> int:
    """In small cases, so that few large ones are in memory at once."""
    return 1 + max(map(prod, trial.problem.shapes)) // 20_000


def answers(
    worker: Worker, trials: Iterator[Trial], is_asked: Callable[[Trial], bool]
) -> Iterator[tuple[Trial, Outcome | None]]:
    """Each trial in order, with its outcome if it was asked."""

    def submitted(batch: Sequence[Trial]) -> list[tuple[Trial, Ticket | None]]:
        asked = {place: trial.request for place, trial in enumerate(batch) if trial.request and is_asked(trial)}
        limits = [worker.adapter.seconds_for(batch[place].problem) for place in asked]
        tickets = dict(zip(asked, worker.submit(list(asked.values()), limits), strict=True))
        return [(trial, tickets.get(place)) for place, trial in enumerate(batch)]

    queue, in_flight = deque[tuple[Trial, Ticket | None]](), 0
    while True:
        while in_flight <= _AHEAD and (batch := _batch(trials)):
            queue += submitted(batch)
            in_flight += sum(map(load, batch))
        if not queue:
            return
        trial, ticket = queue[0]
        if ticket:
            worker.wait(ticket)
        if ticket and ticket.lost:  # by now the caller has seen why, and may have learnt what not to ask
            again = iter(submitted([other for other, own in queue if own and own.lost]))
            queue = deque(next(again) if own and own.lost else (other, own) for other, own in queue)
        else:
            in_flight -= load(queue.popleft()[0])
            yield trial, ticket.outcome if ticket else None


def _batch(trials: Iterator[Trial]) -> list[Trial]:
    batch, total = [], 0
    while total < _BATCH and (trial := next(trials, None)):
        batch.append(trial)
        total += load(trial)
    return batch
