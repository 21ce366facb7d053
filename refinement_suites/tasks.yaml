# Programs of tasks, each with its faulty twin.
version: 1
limits: {timeout: 120}
scripts:
  - path: ../csp_models/tasks/*.tasks

  - name: 7 lost wake-up, faulty
    path: ../csp_models/tasks/lost_wakeup.tasks
    define: {Faulty: true}
    checks:
      - own: all
      - {own: consuming, expect: fail}

  - name: 8 binomial, other sizes
    path: ../csp_models/tasks/binomial.tasks
    matrix: {N: [4, 9], K: [0, 3]}

  - name: 8 binomial, without the wait
    path: ../csp_models/tasks/binomial.tasks
    define: {Guarded: false}
    checks:
      - {own: no assertion fails, expect: fail}

  - name: 8 binomial, beyond 32 bits
    path: ../csp_models/tasks/binomial.tasks
    define: {N: 40, K: 7}
    checks:
      - {own: no overflow, expect: fail}

  - name: 14 sampler, faulty
    path: ../csp_models/tasks/sampler.tasks
    define: {Faulty: true}
    checks:
      - {own: no data race, expect: fail}

  - name: priority inversion, without inheritance
    path: ../csp_models/tasks/priority_inversion.tasks
    define: {Inherits: false}
    checks:
      - own: all
      - {own: waiting, expect: fail}

  - name: Peterson's lock, faulty
    path: ../csp_models/tasks/peterson.tasks
    define: {Faulty: true}
    checks:
      - {own: no data race, expect: fail}
      - {own: G not, expect: fail}
