# yaml-language-server: $schema=schema.json
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: {{.Name}}
spec:
  description: {{.Kind}} is a release of the chart {{.Chart.Name}}.
  # The API that this Composition offers. facade.yaml is an object of it.
  schema:
    kind: {{.Kind}}
    spec:
      release: string | immutable=true description="The name of the Helm release. It is the facade's name by default."
      # Add a field for each choice that the app teams are to have, and map it under values.
{{- if .Explicit}}
  # The chart has objects that are cluster-scoped, or in a namespace of their own.
  namespaceMode: explicit
{{- end}}
  # An edit that would delete or replace a volume claim, a Secret or the like waits for segue approve.
  approval: DataLoss
  expanders:
  - name: chart
    type: helm
{{- if .Patches}}
    # The chart generates these anew in each render, so they keep their first values,
    # even if values sets them later.
    patches:
{{- range .Patches}}
    - target: {kind: {{.Kind}}, name: {{printf "%q" .Name}}}
      optional: true
      merge: {metadata: {annotations: { {{- .Annotation}}: {{printf "%q" .Value}}}}}
{{- end}}
{{- end}}
    template: |
      releaseName: ${facade.spec.?release.orValue(facade.metadata.name)}
      # The chart's values, such as replicaCount: ${facade.spec.replicas}
      values: {}
      hooks: Run
      lookup: true
{{- if .HasCRDs}}
      crdPolicy: Update
{{- end}}
{{.Origin}}
