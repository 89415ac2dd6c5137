"""Running a workspace's map on a Dask cluster. Its workers must see the same files under the same paths."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cloudpickle
import distributed
import threadpoolctl

from stationvoice.errors import StationVoiceError

_TIMEOUT_SECONDS = 20


class Cluster:
    """A connected Dask cluster."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map in order, with two tasks in flight for each thread. Dask's own executor has no `buffersize`."""
        # The function is sent once, as a task of its own, which the scheduler repeats if its worker dies.
        remote = self._client.submit(cloudpickle.loads, cloudpickle.dumps(function), pure=False)
        threads = max(1, sum(self._client.nthreads().values()))
        running: collections.deque[distributed.Future] = collections.deque()
        for item in items:
            running.append(self._client.submit(_call, remote, item, pure=False))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextlib.contextmanager
def connect(address: str, folder_exists: Callable[[], bool]) -> Iterator[Cluster]:
    """Connect to a scheduler, and check that `folder_exists` is true on every worker."""
    try:
        client = distributed.Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StationVoiceError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
            if not all(client.run(folder_exists).values()):
                raise StationVoiceError("a Dask worker cannot see the output folder: put it on shared storage")
            yield Cluster(client)
        except (TimeoutError, distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise StationVoiceError(f"the Dask cluster failed: {error}. The same command resumes") from None


def _call(function: Callable[[Any], Any], item: Any) -> Any:
    threadpoolctl.threadpool_limits(1)  # as on local cores, so that sums come out the same
    return function(item)
