scripts:
  - path: ../support/model.csp
    checks:
      - deadlock: P
        vital: {start}
