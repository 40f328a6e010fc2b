{{- $labels := .Values.labels | default (dict "app.kubernetes.io/instance" .Release.Name) -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
spec:
  selector: {{ $labels | toJson }}
  ports:
  - port: 80
