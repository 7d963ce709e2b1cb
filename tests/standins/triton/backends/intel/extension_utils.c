#include <sycl/sycl.hpp>
#include <Python.h>

extern "C" int runtime() { return sycl_major(); }
