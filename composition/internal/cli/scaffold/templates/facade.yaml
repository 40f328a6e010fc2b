# yaml-language-server: $schema=schema.json
apiVersion: facade.compositions.google.com/v1
kind: Website
metadata:
  name: hello
  namespace: default
spec:
  image: nginx:1.27-alpine
