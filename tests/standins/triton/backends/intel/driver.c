// Like the real one, it holds an em dash — which some code pages cannot read.
#include <level_zero/ze_api.h>
#include <sycl/sycl.hpp>
// Python.h must be there. Compiling all of it would take most of each test's time.
#if __has_include(<Python.h>)
#include <pyconfig.h>
#else
#include <Python.h>
#endif
#include "own.h"

extern "C" int runtime() { return sycl_major(); }
