"""A run that pytest does not drive: the same ledger, known issues and exit status, for cases that a command brings."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..adapters.base import BackendError
from .ledger import Ledger
from .options import Options
from .search.hunt import Hunt
from .search.referee import Referee


class Sitting:
    """One backend's run."""

    def __init__(self, referee: Referee, options: Options, selection: dict[str, Any]) -> None:
        adapter, description = referee.adapter, referee.worker.describe()
        self.referee = referee
        self.known = options.known_for(adapter.name, description)
        self.ledger = Ledger(adapter, description, options, selection)
        self._clock = time.monotonic()

    def add(self, hunt: Hunt) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.ledger.add(hunt.record(), self._clock - before)

    @contextmanager
    def running(self) -> Iterator[Callable[[Hunt], None]]:
        """Gives `add`. However the block ends, what was found is stored, and the worker is stopped."""
        run, self._clock, ran_through = self.ledger.run, time.monotonic(), False
        try:
            yield self.add
            ran_through = True
        except BackendError as error:
            run.error = str(error)
        except Exception as error:
            run.error = f"convform or its adapter failed: {error!r}"
            raise
        finally:
            self.referee.worker.stop()
            self.ledger.close(ran_through=ran_through)
