apiVersion: facade.compositions.google.com/v1
kind: Site
metadata:
  name: handbook
  namespace: default
spec:
  title: The team's handbook
  size: large
  cache: true
