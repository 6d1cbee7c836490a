"""The system calls that a job may not make, as a BPF program for bubblewrap."""

import errno
import struct

from holdout._runner.failures import RunnerError

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each call has its number on those two. Programs that meet ENOSYS fall back on something else.
_ABSENT = {
    # They hold memory or disk that belongs to no process, or faster than it can be watched.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # Keys outlive a sandbox, so they could carry test rows to another job.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # They could take over process 1, which ends the job when the runner dies.
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    # New namespaces bring mounts, and much of the kernel. A filter cannot read clone3's flags.
    "unshare": (272, 97),
    "clone3": (435, 435),
    "io_uring_setup": (425, 425),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "perf_event_open": (298, 241),
}
_FALLOCATE, _CLONE, _SOCKET = (285, 47), (56, 220), (41, 198)
_CLONE_NEWUSER, _X32_CALL = 0x10000000, 0x40000000
# Unix, IPv4, IPv6 and netlink. Others, such as a virtual machine's vsock, reach past the sandbox.
_SOCKET_FAMILIES = (1, 2, 10, 16)

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16  # offsets in `struct seccomp_data`
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def program(machine: str) -> bytes:
    if machine not in _ARCHITECTURES:
        raise RunnerError(f"On {machine}, jobs need a container: --environment default=image:NAME.")
    column = list(_ARCHITECTURES).index(machine)
    absent = _return(_FAIL | errno.ENOSYS)
    lines = [_load(_ARCHITECTURE), _line(_IF_EQUAL, _ARCHITECTURES[machine], 1, 0), absent]
    lines += [_load(_NUMBER), *_when(_IF_ANY_BIT, _X32_CALL, absent)]
    for numbers in _ABSENT.values():
        lines += _when(_IF_EQUAL, numbers[column], absent)
    # At this error the C library writes the zeros itself.
    lines += _when(_IF_EQUAL, _FALLOCATE[column], _return(_FAIL | errno.EOPNOTSUPP))
    new_user = _when(_IF_ANY_BIT, _CLONE_NEWUSER, _return(_FAIL | errno.EPERM))
    lines += _when(_IF_EQUAL, _CLONE[column], _load(_FIRST_ARGUMENT), *new_user, _return(_ALLOW))
    families = [
        line for family in _SOCKET_FAMILIES for line in _when(_IF_EQUAL, family, _return(_ALLOW))
    ]
    other_family = _return(_FAIL | errno.EAFNOSUPPORT)
    lines += _when(_IF_EQUAL, _SOCKET[column], _load(_FIRST_ARGUMENT), *families, other_family)
    return b"".join([*lines, _return(_ALLOW)])


def _line(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _load(offset: int) -> bytes:
    return _line(_LOAD, offset)


def _return(verdict: int) -> bytes:
    return _line(_RETURN, verdict)


def _when(test: int, value: int, *body: bytes) -> list[bytes]:
    return [_line(test, value, 0, len(body)), *body]
