# The models at the top of csp_models, and the scripts that exercise the language.
scripts:
  - path: "*.csp"
  - path: ../csp_models/transmission.csp
  - path: ../csp_models/occam_abstraction.csp

  - path: ../csp_models/philosophers.csp
    name: philosophers
    matrix: {N: 2..6}

  - path: ../csp_models/lossy_link.csp
    name: the lossy link, repaired
    define: {Repaired: true}

  - path: ../csp_models/lock_free/stack.csp
    define: {Threads: 2, Nodes: 3}
  - path: ../csp_models/lock_free/queue.csp
    define: {Nodes: 3}
  - path: ../csp_models/lock_free/queue_lock.csp
    define: {N: 3}
