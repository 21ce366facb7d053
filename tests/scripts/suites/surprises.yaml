scripts:
  - path: ../support/model.csp
    checks:
      - {own: all, expect: fail}
      - {assert: "STOP [T= P", expect: fail, trace: [stop]}
      - {bounds: P, from: start, to: stop, least: 2}
      - {bounds: P, from: start, to: stop, greatest: unbounded}
