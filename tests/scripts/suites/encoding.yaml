# $ cspcheck suite ../support/latin_1.yaml
