apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{ .Values.labels | toJson }}
  template:
    metadata:
      labels: {{ .Values.labels | toJson }}
    spec:
      containers:
      - name: server
        image: {{ .Values.image | quote }}
