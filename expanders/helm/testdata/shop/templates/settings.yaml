apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "base.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- toYaml .Values.labels | nindent 4 }}
data:
  release: {{ printf "%s %d %t %t" .Release.Service .Release.Revision .Release.IsInstall .Release.IsUpgrade }}
  chart: {{ .Chart.Name }}-{{ .Chart.Version }}-{{ .Chart.AppVersion }}
  template: {{ .Template.Name }}
  greeting: {{ tpl .Values.greeting . | quote }}
  replicas: {{ .Values.replicas | quote }}
  many: {{ gt .Values.replicas 1.0 | quote }}
  single: {{ eq .Values.replicas 1.0 | quote }}
  ratio: {{ kindOf .Values.ratio }} {{ .Values.ratio }}
  bytes: {{ kindOf .Values.bytes }} {{ .Values.bytes }} {{ int .Values.bytes }}
  decoded: {{ (fromYaml "port: 80").port | kindOf }}
  imported: {{ .Values.sessionStore | toJson | quote }}
  exported: {{ .Values.interval | default "none" }}
  subcharts: {{ keys .Subcharts | sortAlpha | join " " }}
  kubernetes: {{ .Capabilities.KubeVersion.GitVersion }} {{ .Capabilities.APIVersions.Has "apps/v1" }}
  lookup: {{ lookup "v1" "Secret" "team" "any" | toJson | quote }}
  {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
  {{- $_ := set .Values.labels "visits" (add1 (.Values.labels.visits | default 0)) }}
  visits: {{ .Values.labels.visits | quote }}
  last: |
    no line break follows
{{- /* Helm adds one. */ -}}
