scripts:
  - path: model.csp
    checks:
      - P [T= P
