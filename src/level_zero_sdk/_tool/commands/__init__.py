"""`lz-sdk`: words in, text out."""
