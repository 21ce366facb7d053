scripts:
  - path: absent.csp
  - path: "***.csp"
  - path: ../support/model.csp
    define: {N: 1}
    matrix: {N: 1..2}
  - path: ../support/model.csp
    matrix: {N: []}
  - path: ../support/model.csp
    matrix: {N: 1..20000}
  - path: ../support/model.csp
    limits: {timeout: -1}
  - path: ../support/model.csp
    limits: {max-memory: plenty}
  - path: ../support/model.csp
    checks:
