"""What acts: the repairs in `table` change variables, and those in `repairs` change a build."""
