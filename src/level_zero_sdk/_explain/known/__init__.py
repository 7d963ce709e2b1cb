"""Holds the problems that only a log or doctor can show, and the table of all problems."""
