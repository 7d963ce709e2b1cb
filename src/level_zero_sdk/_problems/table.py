"""Every problem, root causes first: family by family, and in each as its module has them."""

from . import build, compiler, device, loading, oneapi, symptoms, wheels
from .problem import Problem

_FAMILIES = (wheels, oneapi, compiler, build, loading, device, symptoms)

PROBLEMS = [
    value for family in _FAMILIES for value in vars(family).values() if isinstance(value, Problem)
]
