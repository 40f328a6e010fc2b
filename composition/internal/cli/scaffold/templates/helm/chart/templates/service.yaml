apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
spec:
  selector: {{ .Values.labels | toJson }}
  ports:
  - port: 80
