{{- define "hook" }}
metadata:
  name: {{ index . 0 }}
  annotations:
    helm.sh/hook: {{ index . 1 }}
    helm.sh/hook-weight: {{ index . 2 | quote }}
    {{- with index . 3 }}
    helm.sh/hook-delete-policy: {{ . }}
    {{- end }}
{{- end }}

{{- define "job" }}
---
apiVersion: batch/v1
kind: Job
{{- include "hook" . }}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "busybox:1.37", command: ["true"]}]}}}
{{- end }}
