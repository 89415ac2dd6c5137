"""A null-modem cable made of two pseudo-terminals, for trying the link without hardware."""

import contextlib
import os
import pty
import select
import threading
import tty
from collections.abc import Callable
from typing import Self


class NullModem:
    """Open `board` and `controller` as serial ports. All bytes pass through `line`, which may delay or damage them."""

    def __init__(self, line: Callable[[bytes], bytes] = bytes) -> None:
        self._line, self._closed = line, threading.Event()
        self._pairs = pty.openpty(), pty.openpty()
        for inner, outer in self._pairs:
            tty.setraw(outer)
            os.set_blocking(inner, False)
        self.board, self.controller = (os.ttyname(outer) for _, outer in self._pairs)
        (first, _), (second, _) = self._pairs
        directions = (first, second), (second, first)
        self._threads = [threading.Thread(target=self._carry, args=ends, daemon=True) for ends in directions]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.unplug()

    def unplug(self) -> None:
        """Close both pseudo-terminals, so that their users see the port disappear."""
        if not self._closed.is_set():
            self._closed.set()
            for thread in self._threads:
                thread.join()
            for descriptor in (*self._pairs[0], *self._pairs[1]):
                os.close(descriptor)

    def _carry(self, source: int, target: int) -> None:
        while not self._closed.is_set():
            if select.select([source], [], [], 0.1)[0]:
                with contextlib.suppress(BlockingIOError):  # as on a real line, what nobody reads is lost
                    os.write(target, self._line(os.read(source, 64)))
