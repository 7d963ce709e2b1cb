#include <sycl/sycl.hpp>
// Python.h must be there. Compiling all of it would take most of each test's time.
#if __has_include(<Python.h>)
#include <pyconfig.h>
#else
#include <Python.h>
#endif

extern "C" int runtime() { return sycl_major(); }
