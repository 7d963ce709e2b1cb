"""Brings things into the cache: the one way to fetch, each kind's sources, HTTP and archives."""
