scripts:
  - path: model.csp
    checks:
      - own: all
        expect: success
