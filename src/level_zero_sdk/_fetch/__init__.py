"""All that brings something into the cache: sources, HTTP, apt and archives."""
