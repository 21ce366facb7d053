# $ cspcheck suite ../support/limits_as_number.yaml
# $ cspcheck suite ../support/entry_as_text.yaml
# $ cspcheck suite ../support/check_as_text.yaml
# $ cspcheck suite ../support/unknown_verdict.yaml
# $ cspcheck suite ../support/entry_without_path.yaml
