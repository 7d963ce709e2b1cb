"""Transitional: these have moved."""

from .build import NO_NUMPY as NO_NUMPY
from .build import WRONG_TRITON as WRONG_TRITON
from .loading import CLASH as CLASH
