# Each occam program is deadlock free, and its PROC `faulty` is not.
version: 1
scripts:
  - path: ../csp_models/occam/*.occ
    checks:
      - deadlock: "*"
      - deadlock: faulty
        expect: fail
