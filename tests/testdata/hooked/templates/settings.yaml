apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  tag: {{ .Values.tag | quote }}
  release: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
