"""Transitional: keeps _doctor/add_ons.py working until it uses `_advice`."""

from .._advice import Advice as Advice
from .._advice.render import render_inline


def reader_of_this_process() -> bool:
    return True


def render(advice: Advice, _: bool) -> str:
    return render_inline(advice)
