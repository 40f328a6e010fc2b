# yaml-language-server: $schema=schema.json
apiVersion: facade.compositions.google.com/v1
kind: {{.Kind}}
metadata:
  name: {{.Facade}}
  namespace: default
spec: {}
