"""The network. Only `downloader` is imported from outside, and it loads requests on first use."""
