# $ cspcheck suite ../support/many_aliases.yaml
# $ cspcheck suite ../support/deep_brackets.yaml
# $ cspcheck suite ../support/many_checks.yaml
