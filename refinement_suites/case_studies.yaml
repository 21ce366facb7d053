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

  - name: 4 request and busy
    path: ../csp_models/case_studies/request_busy.csp

  - name: 5 shift register
    path: ../csp_models/case_studies/shift_register.csp

  - name: 5 shift register, each bit
    path: ../csp_models/case_studies/shift_register.csp
    matrix: {Watched: 0..2}

  - name: 6 phone reset
    path: ../csp_models/case_studies/phone_reset.csp

  - name: 6 phone reset, faulty
    path: ../csp_models/case_studies/phone_reset.csp
    define: {Faulty: true}
    checks:
      - own: all
      - {own: AG EF, expect: fail}

  - name: 7 lost wake-up, faulty
    path: ../csp_models/case_studies/lost_wakeup.csp
    define: {Faulty: true}
    checks:
      - own: all
      - {own: WCF, expect: fail}

  - name: 7 lost wake-up, repaired
    path: ../csp_models/case_studies/lost_wakeup.csp

  - name: 8 binomial
    path: ../csp_models/case_studies/binomial.csp
    matrix: {N: [4, 7, 9], K: 0..4}

  - name: 8 binomial, without the wait
    path: ../csp_models/case_studies/binomial.csp
    define: {Guarded: false}
    checks:
      - {own: 1, expect: fail, trace: [finish.false]}
      - {own: 2, expect: fail}

  - name: 9 battery charge
    path: ../csp_models/case_studies/battery_charge.csp

  - name: 10 reactor trip, revised
    path: ../csp_models/case_studies/reactor_trip.csp
    checks:
      - own: all
      - {bounds: HOT, from: start, to: open, least: 30, greatest: 30}
      - {bounds: SYSTEM, from: start, to: open, least: 30, greatest: unbounded}
      - {bounds: SYSTEM, from: open, to: close, least: 20, greatest: unbounded}

  - name: 10 reactor trip, faulty
    path: ../csp_models/case_studies/reactor_trip.csp
    matrix: {Version: [Faulty, HalfMended]}
    checks:
      - {own: SINCE(30), expect: fail}

  - name: 11 pipeline, faulty
    path: ../csp_models/case_studies/pipeline.csp
    define: {Faulty: true}
    checks:
      - own: 1
      - {own: AG EF, expect: fail}

  - name: 11 pipeline, repaired
    path: ../csp_models/case_studies/pipeline.csp

  - name: 11 pipeline in lock step, faulty
    path: ../csp_models/case_studies/pipeline_lockstep.csp
    define: {Faulty: true}
    checks:
      - own: 1
      - {own: AG EF, expect: fail}

  - name: 11 pipeline in lock step, repaired
    path: ../csp_models/case_studies/pipeline_lockstep.csp

  - name: 12 coffee machine
    path: ../csp_models/case_studies/coffee_machine.csp
    checks:
      - own: all
      - {bounds: TIMED, from: choose, to: refund, least: 30, greatest: unbounded}
      - {monitor: MACHINE, log: ../csp_models/logs/coffee.log}
      - {monitor: MACHINE, log: ../csp_models/logs/coffee_bad.log, expect: fail}

  - name: 12 coffee machine, too generous
    path: ../csp_models/case_studies/coffee_machine.csp
    define: {Generous: true}
    checks:
      - own: all
      - {own: held, expect: fail}

  - name: 13 pacemaker
    path: ../csp_models/case_studies/pacemaker.csp
    matrix: {Sinus: [90, 110]}

  - name: 13 pacemaker, blanking below its default
    path: ../csp_models/case_studies/pacemaker.csp
    matrix: {Blanking: [10, 20]}
    checks:
      - own: all
      - {own: deadlock free, expect: fail}

  - name: 14 embedded tasks
    path: ../csp_models/case_studies/embedded_tasks.csp

  - name: 14 embedded tasks, faulty
    path: ../csp_models/case_studies/embedded_tasks.csp
    define: {Faulty: true}
    checks:
      - {own: 1, expect: fail, trace: [clash.Count]}
