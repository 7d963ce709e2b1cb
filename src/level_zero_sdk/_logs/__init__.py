"""Bytes to text, and signs matched against it. It knows no problem by name."""
