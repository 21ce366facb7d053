# $ cspcheck suite absent.yaml
# $ cspcheck suite arguments.yaml --only other
scripts:
  - path: ../support/model.csp
