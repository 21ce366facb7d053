# Real programs against their specifications. This suite needs `python3` and `cc`.
version: 1
limits: {timeout: 120}
scripts:
  - name: 9 battery charge, in Python
    path: ../../csp_models/case_studies/battery_charge.csp
    checks:
      - {test: SYSTEM, run: python3 -B ../../adapters/battery_charge.py}
      - {test: SYSTEM, run: python3 -B ../../adapters/battery_charge.py --faulty, extra-states: 2, expect: fail}

  - name: 12 coffee machine, in C
    path: ../../csp_models/case_studies/coffee_machine.csp
    checks:
      - test: MACHINE
        run: f=$(mktemp) && cc ../../adapters/coffee_machine.c -o "$f" && "$f"; rm "$f"
      - test: MACHINE
        run: f=$(mktemp) && cc ../../adapters/coffee_machine.c -o "$f" && "$f" faulty; rm "$f"
        expect: fail
