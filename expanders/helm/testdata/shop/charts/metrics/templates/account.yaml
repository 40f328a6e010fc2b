apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "base.name" . }}
