# Run these with segue test. Paths are relative to this file.
files:
- ../composition.yaml

cases:
- name: renders the chart
  facade: ../facade.yaml
  assert:
{{- range .Assertions}}
  - {{.}}
{{- end}}
