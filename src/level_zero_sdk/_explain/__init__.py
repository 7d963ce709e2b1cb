"""Reads a log, and names the problems that it shows. A module of problems is one family."""
