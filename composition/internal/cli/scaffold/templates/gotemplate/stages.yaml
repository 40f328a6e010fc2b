  # Templates that any gotemplate stage can include.
  libraryFiles: [lib/*.tpl]
  # The stages, in order. Each starts when the one before it is healthy.
  expanders:
  - name: server
    type: gotemplate
    strict: true
    templateFile: server.yaml.tpl
