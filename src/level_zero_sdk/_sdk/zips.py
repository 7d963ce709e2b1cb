"""Gives the catalog's newest release."""

from .._fetch.catalog import newest

__all__ = ["newest"]
