"""Finding the SDK, fetching it, and showing it to build tools."""
