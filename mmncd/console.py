"""How a command talks, and how it ends: one line for a warning, a mistake or a signal."""

import logging
import os
import select
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmncd.errors import UserError, is_out_of_memory

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print(f"Warning: {record.getMessage()}", file=sys.stderr, flush=True)
        else:
            print(record.getMessage(), flush=True)


@contextmanager
def plain_messages(debug: bool) -> Iterator[None]:
    """Print mmncd's log, and turn what a user can mend into a short message and exit status 1."""
    logger, handler = logging.getLogger("mmncd"), _ConsoleHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)

    def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
        logger.warning(str(message))

    try:
        with warnings.catch_warnings():
            if not debug:
                warnings.showwarning = show_warning
                warnings.simplefilter("ignore", FutureWarning)  # between our dependencies; nothing for a user to do
            yield
    except Exception as error:
        if debug or not (message := _explain(error)):
            raise
        print(f"Error: {message}", file=sys.stderr)
        raise SystemExit(1) from None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def _explain(error: Exception) -> str | None:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}. Mend that, then run the same command again."
    if is_out_of_memory(error):
        return "Out of memory. Close other programs, or use fewer images or a smaller backbone."
    if "gloo" in str(error) and "peer" in str(error):
        return "Another process of this run has ended. Run the same command to continue."
    return None


def exit_on_signals() -> None:
    """End at once on Ctrl-C, on SIGTERM, or if torchrun dies. All output is written so that this loses nothing.

    A thread watches, since Python's own handlers wait while PyTorch is in a long step or waits for other processes.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_leave_signals_to_the_parent)
    launcher = os.getppid() if "TORCHELASTIC_RUN_ID" in os.environ else None
    threading.Thread(target=_watch, args=(reader, writer, launcher), daemon=True).start()


def interrupt_on_signals() -> None:
    """In place of `exit_on_signals`, for a command that has something to write before it ends."""
    signal.set_wakeup_fd(-1)
    for number in {*_STOP_SIGNALS, getattr(signal, "SIGHUP", signal.SIGTERM)}:  # the terminal is closed
        signal.signal(number, signal.default_int_handler)


def _watch(reader: socket.socket, writer: socket.socket, launcher: int | None) -> None:
    with reader, writer:
        while launcher in (None, os.getppid()):
            if select.select([reader], [], [], 0.1)[0] and (number := reader.recv(1)[0]) in _STOP_SIGNALS:
                try:
                    os.write(2, b"\nStopped. Run the same command to continue (for training, without --overwrite).\n")
                finally:
                    os._exit(128 + number)
        os._exit(1)


def _leave_signals_to_the_parent() -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
