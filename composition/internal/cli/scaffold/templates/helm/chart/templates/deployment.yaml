{{- $labels := .Values.labels | default (dict "app.kubernetes.io/instance" .Release.Name) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{ $labels | toJson }}
  template:
    metadata:
      labels: {{ $labels | toJson }}
    spec:
      containers:
      - name: server
        image: {{ .Values.image | quote }}
