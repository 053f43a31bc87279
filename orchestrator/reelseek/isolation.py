"""Calls that run in a process of their own, so that a decoder that crashes or hangs takes only its call with it."""

import atexit
import contextlib
import logging
import logging.handlers
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from functools import partial
from queue import SimpleQueue
from types import SimpleNamespace
from typing import IO, Any, cast

from reelseek.errors import DecoderError, ReelseekError

type Tell = Callable[[Any], None]

PATIENCE_S = 60.0
_LINGER_S = 120


class Worker:
    """Runs one call at a time. Its process starts when it is needed, and ends when idle or when its parent dies."""

    def __init__(self, *, niceness: int = 5) -> None:
        """`niceness` keeps it from slowing this process's searches."""
        self._niceness, self._lock = niceness, threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def told[T](self, function: Callable[[Tell], T], patience_s: float) -> Generator[Any, None, T]:
        """What `function` tells, and then its result. It is ended if it keeps silent for `patience_s`."""
        with self._lock:
            self._end_in(None)
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", "-m", __name__, str(self._niceness)]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            process = self._process
        assert process.stdin and process.stdout
        try:
            with contextlib.suppress(OSError):  # reading finds out that it died
                _send(process.stdin, pickle.dumps(function))  # twice, so that importing it is part of the call
            while (message := self._receive(process.stdout, patience_s))[0] not in ("returned", "raised"):
                if message[0] == "logged":
                    logging.getLogger(message[1].name).handle(message[1])
                else:
                    yield message[1]
        except BaseException:
            self.end()
            raise
        self._end_in(_LINGER_S)
        if message[0] == "raised":
            raise message[1]
        return cast(T, message[1])

    def call[T](self, function: Callable[[Tell], T], patience_s: float, heard: Tell = lambda value: None) -> T:
        with contextlib.closing(self.told(function, patience_s)) as told:
            while True:
                try:
                    value = next(told)
                except StopIteration as ended:
                    return cast(T, ended.value)
                heard(value)

    def end(self) -> None:
        """From any thread. A call that is under way fails."""
        with self._lock:
            self._end_in(None)
            if self._process:
                self._process.kill()
                self._process.wait()

    def _receive(self, pipe: IO[bytes], patience_s: float) -> tuple[str, Any]:
        self._end_in(patience_s)
        try:
            message: tuple[str, Any] = pickle.load(pipe)
        except EOFError, pickle.UnpicklingError:
            with self._lock:
                is_late = self._timer is None
            if is_late:
                raise DecoderError(f"reading it made no progress for {patience_s:g} s, and was stopped.") from None
            raise DecoderError("the process that read it crashed, or ran out of memory.") from None
        self._end_in(None)
        return message

    def _end_in(self, seconds: float | None) -> None:
        def expire() -> None:
            with self._lock:
                if self._timer is threading.current_thread():
                    self.end()

        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(seconds, expire) if seconds else None
            if self._timer:
                self._timer.daemon = True
                self._timer.start()


_idle: list[Worker] = []
atexit.register(lambda: list(map(Worker.end, _idle)))


@contextlib.contextmanager
def spare_worker() -> Iterator[Worker]:
    """The one used last, which is the likeliest to be running still."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = Worker()
    try:
        yield worker
    finally:
        _idle.append(worker)


def isolated[T](function: Callable[..., T], *arguments: object) -> T:
    """The result of a short call."""
    with spare_worker() as worker:
        return worker.call(partial(_untold, function, arguments), PATIENCE_S)


def _untold[T](function: Callable[..., T], arguments: tuple[object, ...], tell: Tell) -> T:
    return function(*arguments)


def _send(pipe: IO[bytes], value: object) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()


def _serve(niceness: int) -> None:
    if hasattr(os, "nice"):
        os.nice(niceness)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent to act on
    replies, lock, calls = os.fdopen(os.dup(1), "wb"), threading.Lock(), SimpleQueue[bytes]()
    os.dup2(2, 1)

    def send(kind: str, value: object) -> None:
        with lock:
            try:
                _send(replies, (kind, value))
            except BrokenPipeError:
                os._exit(0)

    def listen() -> None:
        with contextlib.suppress(EOFError):
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    logging.root.addHandler(logging.handlers.QueueHandler(SimpleNamespace(put_nowait=lambda one: send("logged", one))))
    logging.captureWarnings(True)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            send("returned", pickle.loads(calls.get())(lambda value: send("told", value)))
        except ReelseekError as error:
            send("raised", error)
        except Exception as error:  # which may not survive pickling
            send("raised", RuntimeError("".join(traceback.format_exception(error))))


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
