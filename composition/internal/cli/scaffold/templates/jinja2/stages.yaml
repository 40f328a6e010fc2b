  # Macros that any Jinja stage can import.
  libraryFiles: [lib/*.j2]
  # The stages, in order. Each starts when the one before it is healthy.
  expanders:
  - name: server
    type: jinja2
    strict: true
    templateFile: server.yaml.j2
