{{- range list "pre-install" "post-upgrade,post-rollback" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ replace "," "-" . }}
  annotations: {helm.sh/hook: {{ quote . }}}
{{- end }}
