scripts:
  - name: model
