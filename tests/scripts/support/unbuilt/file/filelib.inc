PROTOCOL GETOPT
  CASE
    opt; BYTE
    opt.arg; BYTE; MOBILE []BYTE
    arg; MOBILE []BYTE
    bad; BYTE
    done
:
