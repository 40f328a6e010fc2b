  # The stages, in order. Each starts when the one before it is healthy.
  expanders:
  - name: server
    type: cel
    templateFile: server.yaml
