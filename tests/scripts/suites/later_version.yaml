version: 2
scripts:
  - path: ../support/model.csp
