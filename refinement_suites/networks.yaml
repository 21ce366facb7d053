# The benchmark networks over a range of sizes, each settled without a search of the whole.
version: 1
limits: {timeout: 60}
scripts:
  - path: ../csp_models/networks/phils_asym.csp
    matrix: {N: [2, 3, 4, 5, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: resource-order}
      - {deadlock: SYSTEM, rule: sdd}

  - path: ../csp_models/networks/phils_butler.csp
    matrix: {N: [2, 3, 4, 5, 10, 20]}
    checks:
      - {deadlock: SYSTEM, rule: pair+linear}

  - path: ../csp_models/networks/resource_order.csp
    matrix: {N: [4, 5, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: resource-order}
      - {deadlock: SYSTEM, rule: pair}

  - path: ../csp_models/networks/cs_tree.csp
    matrix: {N: [2, 3, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: tree}
      - {deadlock: SYSTEM, rule: client-server}

  - path: ../csp_models/networks/cs_farm.csp
    matrix: {N: [1, 2, 3, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: client-server}

  - path: ../csp_models/networks/torus_iopar.csp
    matrix: {N: [2, 3, 4, 8]}
    checks:
      - {deadlock: SYSTEM, rule: io-par}

  - path: ../csp_models/networks/systolic_ioseq.csp
    matrix: {N: [2, 3, 4, 8]}
    checks:
      - {deadlock: SYSTEM, rule: io-seq}

  - path: ../csp_models/networks/token_ring.csp
    matrix: {N: [2, 3, 4, 5, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: weighted-sdd}
      - {deadlock: SYSTEM, rule: pair+trap}

  - path: ../csp_models/networks/milner.csp
    matrix: {N: [2, 3, 4, 5, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: weighted-sdd}
      - {deadlock: SYSTEM, rule: pair+linear}

  - path: ../csp_models/networks/ring_nonfill.csp
    matrix: {N: [2, 3, 4, 5, 10, 40]}
    checks:
      - {deadlock: SYSTEM, local-only: true}
      - {deadlock: SYSTEM, rule: pair+trap}

  - path: ../csp_models/networks/ftc_voter.csp
    matrix: {N: [2, 3, 4, 5, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: weighted-sdd}

  - path: ../csp_models/networks/barrier.csp
    matrix: {N: [2, 3, 4, 5, 10, 40]}
    checks:
      - {deadlock: SYSTEM, rule: pair}

  - path: ../csp_models/networks/*_bad.csp
    matrix: {N: [2, 3, 4, 8]}
    checks:
      - {deadlock: SYSTEM, local-only: true, expect: fail}

  - path: ../csp_models/networks/cs_farm_bad.csp
    name: the faulty farm is too small to deadlock
    define: {N: 1}
    checks:
      - deadlock: SYSTEM

  - path: ../csp_models/networks/phils_asym.csp
    name: philosophers of every number
    checks:
      - {deadlock: SYSTEM, for-all: N>=2}
      - {deadlock: SYSTEM, partial: true}
      - {deadlock: 'SYSTEM \ {| pickup, putdown |}', livelock: true}

  - path: ../csp_models/networks/phils_asym_bad.csp
    name: left-handed philosophers of every number
    checks:
      - {deadlock: SYSTEM, for-all: N>=2, expect: fail}
