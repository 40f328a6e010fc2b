{{/* The metadata of an object that is named after the facade. */}}
{{- define "metadata" -}}
{{ dict "name" .facade.metadata.name | toJson }}
{{- end }}
