apiVersion: v1
kind: Service
metadata:
  name: {{ include "base.name" . }}
  labels: {{ toJson .Values.global }}
spec:
  ports: [{{ toJson .Values.service }}]
