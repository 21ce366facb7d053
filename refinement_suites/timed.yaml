# Timed automata, each with its faulty twin.
version: 1
limits: {timeout: 120}
scripts:
  - path: ../csp_models/timed/*.csp

  - name: Fischer's protocol, with too short a delay
    path: ../csp_models/timed/fischer.csp
    define: {Delay: K}
    checks:
      - {own: EXCLUSION, expect: fail}

  - name: train gate, slow to stop
    path: ../csp_models/timed/train_gate.csp
    define: {Prompt: false}
    checks:
      - {own: BRIDGE, expect: fail}

  - name: 12 coffee machine, whose clock restarts
    path: ../csp_models/timed/coffee_machine.csp
    define: {Faulty: true}
    checks:
      - own: all
      - {own: "F{30 tock}", expect: fail}
