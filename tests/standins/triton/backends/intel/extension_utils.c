#include <sycl/sycl.hpp>
#define Py_PYTHON_H
#include <Python.h>

extern "C" int runtime() { return sycl_major(); }
