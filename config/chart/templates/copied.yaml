{{- /*
The objects that take no values. `make generate` copies them into files/ from the
kustomization. The CRDs are here and not in crds/, which Helm never upgrades.
*/}}
{{- define "segue.copy" }}
{{- range splitList "\n---\n" .text }}
---
{{ merge (fromYaml .) (dict "metadata" (deepCopy $.metadata)) | toYaml }}
{{- end }}
{{- end }}

{{- $plain := dict "labels" (dict "app.kubernetes.io/name" "segue") }}
{{- $kept := merge (dict "annotations" (dict
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "helm.sh/resource-policy" "keep"
  "kustomize.toolkit.fluxcd.io/prune" "disabled")) $plain }}
{{- $monitoring := merge (deepCopy $plain) (dict "labels" (.Values.monitoring.labels | default dict)) }}

{{- if and .Values.namespace.create (ne .Release.Namespace "composition-system") }}
{{- include "segue.copy" (dict "text" (.Files.Get "files/crd/namespace.yaml") "metadata" $kept) }}
{{- end }}
{{- include "segue.copy" (dict "text" (.Files.Get "files/crd/guard.yaml") "metadata" $kept) }}
{{- include "segue.copy" (dict "text" (.Files.Get "files/crd/protection.yaml") "metadata" $kept) }}
{{- range .Files.Glob "files/crd/bases/*" }}
{{- include "segue.copy" (dict "text" (toString .) "metadata" $kept) }}
{{- end }}
{{- range .Files.Glob "files/{default,rbac}/*" }}
{{- include "segue.copy" (dict "text" (toString .) "metadata" $plain) }}
{{- end }}
{{- if .Values.unrestricted }}
{{- include "segue.copy" (dict "text" (.Files.Get "files/unrestricted/binding.yaml") "metadata" $plain) }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
{{- include "segue.copy" (dict "text" (.Files.Get "files/monitoring/servicemonitor.yaml") "metadata" $monitoring) }}
{{- end }}
{{- if .Values.monitoring.alerts }}
{{- include "segue.copy" (dict "text" (.Files.Get "files/monitoring/alerts.yaml") "metadata" $monitoring) }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: segue-dashboard
  namespace: composition-system
  labels:
    {{- merge (dict "grafana_dashboard" "1") $monitoring.labels | toYaml | nindent 4 }}
data:
  segue.json: |
    {{- .Files.Get "files/monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
