//! Parallel exploration and the state store. Nothing here knows of CSP.
