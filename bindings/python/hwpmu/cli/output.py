"""Writing to the standard streams and to files."""

import contextlib
import dataclasses
import errno
import json
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from .. import _native as c
from .._error import Error
from .._inputs import path_of
from .._presenting import printable
from .failure import Failure


def show(text: str) -> bool:
    """Writes to the standard output. A reader that has had enough gives False."""
    try:
        _write(sys.stdout, text)
    except OSError as error:
        if error.errno != errno.EPIPE:
            cause = os.strerror(error.errno or errno.EIO)
            raise Failure(f"can't write the standard output: {cause}", reason="system") from None
        return False
    return True


def tell(text: str) -> None:
    """Writes lines to the standard error, if there is one."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, text)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None or not text:
        return
    lines = text if text.endswith("\n") else text + "\n"
    try:
        if _is_blocking(stream):
            stream.write(lines)
        else:
            content = lines.encode(stream.encoding, stream.errors or "strict")
            c.hwp_save(b"/dev/fd/%d" % stream.fileno(), content)
        stream.flush()
    except OSError:
        # Or else Python would flush again at exit, and complain.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def _is_blocking(stream: TextIO) -> bool:
    """Python drops what a non-blocking descriptor does not take at once."""
    try:
        return os.get_blocking(stream.fileno())
    except OSError:
        return True


def terminal_columns() -> int:
    """Before Python 3.11, shutil gives 0 for a terminal that has no size."""
    return shutil.get_terminal_size().columns or 80


def complain(failure: Failure) -> None:
    tell(f"hwpmu: {printable(failure.message)}")
    if failure.remedy:
        tell(f"       {printable(failure.remedy)}")


def to_json(document: object) -> str:
    """The package's results keep their fields' names, and what is absent is null."""

    def fields(result: Any) -> dict[str, object]:
        return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}

    text = json.dumps(document, default=fields, indent=2, allow_nan=False, ensure_ascii=False)
    return re.sub(r"[^\0-~]", _escaped, text) + "\n"


def _escaped(found: re.Match[str]) -> str:
    """Arguments that are not UTF-8 hold lone surrogates, which strict readers refuse."""
    is_byte = "\udc80" <= found[0] <= "\udcff"
    return json.dumps(printable(found[0]) if is_byte else found[0])[1:-1]


def check_writable(path: str) -> None:
    """Fails before a measurement whose result could not be kept."""
    if os.path.isdir(path) or path.endswith("/"):
        raise Failure(f"can't write {path}: it is a folder", "Name a file in it.")
    try:
        c.hwp_check_savable(path_of(path))
    except Error as error:
        folder = os.path.dirname(os.path.realpath(path))
        if error.errno == errno.ENOENT and not os.path.isdir(folder):
            message = f"can't write {path}: there is no folder {folder}"
            raise Failure(message, "Create it, or choose another.", "not_found") from None
        if error.reason == "denied" and not os.path.exists(path):
            message = f"can't write {path}: no file may be made in {folder}"
            raise Failure(message, "Choose another folder.", "denied") from None
        raise Failure(error.message, error.remedy, error.reason) from None


@contextlib.contextmanager
def _heeding_stops() -> Iterator[None]:
    """A run holds these back for its result's sake, but a pipe's reader may never come."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    held = mask & {signal.SIGINT, signal.SIGTERM}
    while held and signal.sigtimedwait(held, 0):
        pass
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, held)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextlib.contextmanager
def saving(path: str) -> Iterator[None]:
    """A reader that has had enough is no failure."""
    may_wait = os.path.exists(path) and not os.path.isfile(path)
    try:
        with _heeding_stops() if may_wait else contextlib.nullcontext():
            yield
    except Error as error:
        if error.errno != errno.EPIPE:
            raise Failure(error.message, error.remedy, error.reason) from None


def write_file(path: str, text: str) -> None:
    with saving(path):
        c.hwp_save(path_of(path), text.encode(errors="backslashreplace"))
