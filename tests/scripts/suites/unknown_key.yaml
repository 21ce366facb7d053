scripts:
  - path: ../support/model.csp
    check:
      - own: all
