"""What acts: cures change variables, and repairs change a build. `table` lists both."""
