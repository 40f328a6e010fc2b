apiVersion: facade.compositions.google.com/v1
kind: Storefront
metadata:
  name: africa
  namespace: default
spec: {}
---
apiVersion: facade.compositions.google.com/v1
kind: Storefront
metadata:
  name: america
  namespace: default
spec: {}
---
apiVersion: facade.compositions.google.com/v1
kind: Storefront
metadata:
  name: asia
  namespace: default
spec: {}
---
apiVersion: facade.compositions.google.com/v1
kind: Storefront
metadata:
  name: europe
  namespace: default
spec: {}
