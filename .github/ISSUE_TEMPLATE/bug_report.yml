name: Bug report
description: torch.compile still fails, lz-sdk gives wrong advice, or this package breaks something.
labels: [bug]
body:
  - type: markdown
    attributes:
      value: |
        Do not report a security vulnerability here. Use **Report a vulnerability** on the **Security** tab.
  - type: textarea
    id: problem
    attributes:
      label: What happened?
      description: Say what you ran, what you expected, and what happened instead. A short program that shows the problem helps most.
    validations:
      required: true
  - type: textarea
    id: doctor
    attributes:
      label: Output of lz-sdk doctor
      description: >-
        Run `python -m level_zero_sdk doctor -v` with the Python that runs your program, and paste the output.
        The report hides tokens, passwords in URLs and your home folder, except in commands on Windows. Read it before you post it.
        If the command itself fails, paste its error.
      render: text
    validations:
      required: true
  - type: textarea
    id: log
    attributes:
      label: Error message or log
      description: Paste the full error with its traceback. Remove anything private first.
      render: text
  - type: dropdown
    id: disabled
    attributes:
      label: Does it also happen with the environment variable LZ_SDK_DISABLE=1?
      description: This setting turns off everything that the package does automatically in your program.
      options:
        - I have not tried
        - It fails in the same way
        - It fails with another error
        - It works
