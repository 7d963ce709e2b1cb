"""What acts: the cures in `table` change variables, and those in `repairs` change a build."""
