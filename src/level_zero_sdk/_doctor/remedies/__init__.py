"""The steps of `lz-sdk fix`, as values. The checks attach them to what they find."""
