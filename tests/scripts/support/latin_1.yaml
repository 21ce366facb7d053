scripts:
  - path: café.csp
