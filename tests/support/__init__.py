"""Servers, stand-ins and processes for the tests."""
