"""A call in another thread that can be waited for while Ctrl-C may come.

A Future will not do: KeyboardInterrupt in its methods can leave its lock held, and then the thread
that sets its result never ends.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Executor


class Background:
    def __init__(self, pool: Executor, call: Callable[[], None]) -> None:
        self.is_done = False
        self._error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()
        pool.submit(self._run, call)

    def _run(self, call: Callable[[], None]) -> None:
        try:
            call()
        except BaseException as error:
            self._error = error
        self.is_done = True
        self._running.release()

    def wait(self, seconds: float = -1) -> bool:
        """Whether the call has ended."""
        return self.is_done or self._running.acquire(timeout=seconds)

    def finish(self) -> None:
        """Waits, and raises what the call raised."""
        self.wait()
        if self._error:
            raise self._error
