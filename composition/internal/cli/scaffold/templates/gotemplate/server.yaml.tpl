apiVersion: apps/v1
kind: Deployment
metadata: {{ include "metadata" . }}
spec:
  replicas: {{ .facade.spec.replicas }}
  selector:
    matchLabels: {{ .variables.labels | toJson }}
  template:
    metadata:
      labels: {{ .variables.labels | toJson }}
    spec:
      containers:
      - name: server
        image: {{ .facade.spec.image | quote }}
---
apiVersion: v1
kind: Service
metadata: {{ include "metadata" . }}
spec:
  selector: {{ .variables.labels | toJson }}
  ports:
  - port: 80
