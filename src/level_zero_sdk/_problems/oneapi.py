"""A system oneAPI beside the SYCL runtime that pip installed."""

from .._logs.signs import Sign, mention
from .contexts import HELPER, NATIVE_PROGRAM, NEW_HELPER
from .messages import NO_SYCL_HEADER, NO_SYCL_LIBRARY, RUNTIME_SYMBOL
from .problem import Problem

_SYSTEM_ONEAPI = mention("compiler/latest/")

CLASH = Problem(
    id="oneapi-clash",
    summary="a system oneAPI is mixed with the SYCL runtime that pip installed",
    fix="run `lz-sdk run --without-oneapi -- python YOUR_SCRIPT`",
    symptom="version 'LIBUR_LOADER_0.11' not found",
    signs=[
        Sign(
            "libur_loader_", r"version 'libur_loader_[\d.]+' not found", without=(NATIVE_PROGRAM,)
        ),
        Sign(
            "undefined symbol",
            rf"lib(sycl|ur_|torch|c10|mkl|ccl|pti|intel-ext)[\w.-]{{0,40}}: {RUNTIME_SYMBOL}",
            without=(NATIVE_PROGRAM,),
        ),
        Sign("undefined symbol", RUNTIME_SYMBOL, given=(NEW_HELPER,)),
        Sign("backends mismatch", r"(error|exception|what\(\))'?: backends mismatch"),
        NO_SYCL_HEADER._replace(given=(_SYSTEM_ONEAPI,)),
        NO_SYCL_LIBRARY._replace(given=(_SYSTEM_ONEAPI, HELPER)),
    ],
)
