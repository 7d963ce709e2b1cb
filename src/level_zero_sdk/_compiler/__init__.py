"""Provides what a C++ build may lack: g++ on Linux, MSVC on Windows, and Python's headers.

The modules whose names end in `_download` are imported only when something must be downloaded.
"""
