"""Reads the files that a case names, with a size limit."""

import textwrap
from pathlib import Path

from ...errors import InputError

MAX_FILE_BYTES = 50_000_000
MAX_LIBRARY_MESSAGE_LENGTH = 160


def require_file(path: Path) -> Path:
    """Return `path`, or raise `InputError` unless it is a file of at most `MAX_FILE_BYTES`."""
    if not path.is_file():
        raise InputError(f"the file {path} does not exist" if not path.exists() else f"{path} is not a file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"the file {path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    return path


def read_text(path: Path) -> str:
    """Return the content of the UTF-8 file at `path`, without a byte order mark."""
    try:
        return require_file(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"the file {path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read the file {path}: {error.strerror}") from None


def has_signature(path: Path, signature: bytes) -> bool:
    """Return whether the file at `path` starts with the bytes `signature`."""
    try:
        with require_file(path).open("rb") as file:
            return file.read(len(signature)) == signature
    except OSError as error:
        raise InputError(f"cannot read the file {path}: {error.strerror}") from None


def format_library_error(error: Exception) -> str:
    """Return the message of a file library's `error` on one line of limited length."""
    return textwrap.shorten(
        f"{type(error).__name__}: {error}", MAX_LIBRARY_MESSAGE_LENGTH, placeholder=" ..."
    )
