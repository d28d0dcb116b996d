"""Runs a program as a kernel without some system calls would: they fail with ENOSYS.

python old_kernel.py CALL[,CALL…] PROGRAM [ARGUMENT…]
"""

import ctypes
import errno
import os
import platform
import struct
import sys

_NUMBERS = {
    "landlock_create_ruleset": 444,
    "memfd_secret": 447,
    "seccomp": 277 if platform.machine() == "aarch64" else 317,
}
_LOAD_NUMBER, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ERRNO, _ALLOW = 0x0005_0000, 0x7FFF_0000
_SET_NO_NEW_PRIVS, _SET_SECCOMP, _MODE_FILTER = 38, 22, 2


def without(*calls: str) -> list[str]:
    """The words to put before a command."""
    return [sys.executable, __file__, ",".join(calls)]


def _remove(calls: list[str]) -> None:
    steps = [(_LOAD_NUMBER, 0, 0, 0)]
    for call in calls:
        steps += [(_JUMP_IF_EQUAL, 0, 1, _NUMBERS[call]), (_RETURN, 0, 0, _ERRNO | errno.ENOSYS)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int] + 4 * [ctypes.c_ulong]
    if prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(
        _SET_SECCOMP, _MODE_FILTER, ctypes.addressof(program), 0, 0
    ):
        raise OSError(ctypes.get_errno(), "the filter was refused")


if __name__ == "__main__":
    _remove(sys.argv[1].split(","))
    os.execvp(sys.argv[2], sys.argv[2:])
