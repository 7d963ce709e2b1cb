"""All that runs only on request. The hook never imports it."""
