"""A stand-in torch whose queue, device memory and device facts are the real SYCL runtime's."""

import ast
import ctypes
import os
from types import SimpleNamespace

import numpy

from .version import __version__  # noqa: F401

_runtime = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "runtime.so"))
_runtime.last_text.restype = ctypes.c_char_p
float32 = "torch.float32"


def _call(name, *numbers):
    function = getattr(_runtime, name)
    function.restype = ctypes.c_long
    result = function(*map(ctypes.c_long, numbers))
    if result == -1:
        raise RuntimeError(_runtime.last_text().decode())
    return result


def _capability(index=0):
    _call("describe")
    return ast.literal_eval(_runtime.last_text().decode())


class Tensor:
    dtype = float32

    def __init__(self, values):
        self._host = numpy.array(values, "float32")
        self._address = _call("allocate", self._host.nbytes)
        _call("copy", self._address, self._host.ctypes.data, self._host.nbytes)

    def to(self, device):
        return self

    def data_ptr(self):
        return self._address

    def cpu(self):
        values = numpy.zeros_like(self._host)
        _call("copy", values.ctypes.data, self._address, values.nbytes)
        return values

    def __matmul__(self, other):
        return Tensor(self._host @ other._host)


def tensor(values, **options):
    return Tensor(values)


def arange(*bounds, **options):
    return Tensor(numpy.arange(*bounds))


def full_like(other, value):
    return Tensor(numpy.full_like(other._host, value))


cuda = SimpleNamespace(is_available=lambda: False)
xpu = SimpleNamespace(
    device_count=lambda: _call("count_devices"),
    is_available=lambda: _call("count_devices") > 0,
    current_stream=lambda: SimpleNamespace(sycl_queue=_call("queue_address")),
    get_device_capability=_capability,
    synchronize=lambda: _call("synchronize"),
)
