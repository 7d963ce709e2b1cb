"""What `lz-sdk doctor` checks and what `lz-sdk explain` recognises."""
