// Like the real one, it holds an em dash — which some code pages cannot read.
#include <level_zero/ze_api.h>
#include <sycl/sycl.hpp>
#define Py_PYTHON_H  // Its guard. Compiling all of it would take most of each test's time.
#include <Python.h>
#include "pyconfig.h"
#include "own.h"

extern "C" int runtime() { return sycl_major(); }
