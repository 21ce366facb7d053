scripts:
  - model.csp
