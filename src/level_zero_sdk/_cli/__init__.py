"""Holds the commands of `lz-sdk`, which take words and print text."""
