# The fourteen case studies, with the verdicts of their sources. Each model's header says what was assumed.
# A script's own assertions hold of its sound version; `expect: fail` marks what its faulty version breaks.
version: 1
limits: {timeout: 60}
scripts:
  - name: 1 transmission
    path: ../csp_models/transmission.csp

  - name: 2 abstracting occam
    path: ../csp_models/occam_abstraction.csp

  - name: 3 fault-tolerant computer
    path: ../csp_models/case_studies/fault_tolerant_computer.csp
    checks:
      - own: all
      - deadlock: SYSTEM
        local-only: true
        vital: Inputs
        abstract: &serving
          - MUX(i) = Mux(i)
          - DIST(i) = Dist(i)
          - VOTER(i) = Voter(i)
          - LINK(from, to) = Link(from, to)
          - ECHO(i) = Echo(i)

  - name: 3 fault-tolerant computer, faulty
    path: ../csp_models/case_studies/fault_tolerant_computer.csp
    define: {Faulty: true}
    checks:
      - {own: "Echo(1)", expect: fail}
      - {deadlock: SYSTEM, abstract: *serving, expect: unknown}
      - deadlock: SYSTEM
        local-only: true
        abstract: &polling
          - MUX(i) = Mux(i)
          - DIST(i) = Dist(i)
          - VOTER(i) = Voter(i)
          - LINK(from, to) = Link(from, to)
          - ECHO(i) = Polling(i)
      - {deadlock: SYSTEM, local-only: true, vital: Inputs, abstract: *polling, expect: fail}
