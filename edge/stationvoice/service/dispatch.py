"""Routes each request to its one handler.

A request is declared in `stationvoice_bridge.protocol.requests`. Its handler is a method marked with `@handles`, which
takes the client and the request. It returns the fields of the `ok` reply, or `None` if it sends its own reply, now or
later. It raises `Refused` for an `error` reply.
"""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from stationvoice.service.clients import Client
from stationvoice.service.worker import Worker
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.messages import Message
from stationvoice_bridge.protocol.requests import KeyedRequest, Request

type Method[Owner, R] = Callable[[Owner, Client, R], Message | None]


class _Handler(NamedTuple):
    call: Callable[[Client, Any], Any]
    on_worker: bool


def handles[Owner, R: Request](
    kind: type[R], *, on_worker: bool = False
) -> Callable[[Method[Owner, R]], Method[Owner, R]]:
    """Mark a method as the handler for requests of type `kind`.

    A handler that is slow or touches the disk must run `on_worker`, so that no sale waits for it. There it must return
    its reply, and any exception becomes the error `failed`.
    """

    def mark(method: Method[Owner, R]) -> Method[Owner, R]:
        vars(method).update(request_type=kind, on_worker=on_worker)
        return method

    return mark


class Dispatcher:
    """Calls the marked methods of `owners`, and lets a `KeyedRequest` through only with a valid signature.

    Raises `TypeError` at once unless every declared request has exactly one handler.
    """

    def __init__(self, key_path: Path, worker: Worker, owners: Iterable[object]) -> None:
        self._key_path, self._worker = key_path, worker
        self._handlers: dict[type[Request], _Handler] = {}
        for owner in (self, *owners):
            for method in vars(type(owner)).values():
                if kind := getattr(method, "request_type", None):
                    if kind in self._handlers:
                        raise TypeError(f"the request {kind.__name__} has two handlers")
                    self._handlers[kind] = _Handler(functools.partial(method, owner), method.on_worker)
        if missing := [kind.__name__ for kind in requests.BY_OP.values() if kind not in self._handlers]:
            raise TypeError(f"these requests have no handler: {', '.join(missing)}")

    def dispatch(self, client: Client, request: Request) -> None:
        """Handle a request that came from the line, on the main loop's thread. Raises `Refused`."""
        if isinstance(request, KeyedRequest):
            raise Refused("wrong_key", "that request must be signed with the service key")
        self._run(client, request)

    def _run(self, client: Client, request: Request) -> None:
        handler = self._handlers[type(request)]
        if handler.on_worker:
            self._worker.submit(lambda: handler.call(client, request), functools.partial(client.reply, request.id))
        elif (reply := handler.call(client, request)) is not None:
            client.reply(request.id, reply)

    @handles(requests.Challenge)
    def _on_challenge(self, client: Client, request: requests.Challenge) -> Message:
        return {"challenge": client.new_challenge()}

    @handles(requests.Signed)
    def _on_signed(self, client: Client, request: requests.Signed) -> None:
        inner = client.verified(request, self._key_path)
        if not isinstance(inner, KeyedRequest):
            raise Refused("bad_request", "that request is sent unsigned")
        self._run(client, inner)
