"""The checks of `lz-sdk doctor`, one module for each subject, and the steps that `fix` runs.

`checking.py` lists and runs the checks. `plan.py` turns their results into the plan of `fix`.
"""
