scripts:
  - path: ../support/model.csp
    checks: [{own: all, deadlock: P}]
  - path: ../support/model.csp
    checks: [{own: all, local-only: true}]
  - path: ../support/model.csp
    checks: [{deadlock: P, inputs: "{start}"}]
  - path: ../support/model.csp
    checks: [{deadlock: P, rule: luck}]
  - path: ../support/model.csp
    checks: [{bounds: P, from: start}]
  - path: ../support/model.csp
    checks: [{bounds: P, from: start, to: stop, greatest: many}]
  - path: ../support/model.csp
    checks: [{own: all, trace: [start]}]
