// Like the real one, it holds an em dash — which some code pages cannot read.
#include <level_zero/ze_api.h>
#include <sycl/sycl.hpp>
#include <Python.h>
#include "own.h"

extern "C" int runtime() { return sycl_major(); }
