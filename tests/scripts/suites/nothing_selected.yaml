scripts:
  - path: ../support/no_assertions.csp
  - path: ../support/model.csp
    checks:
      - own: divergence
