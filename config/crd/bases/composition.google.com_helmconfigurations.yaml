---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: helmconfigurations.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: HelmConfiguration
    listKind: HelmConfigurationList
    plural: helmconfigurations
    singular: helmconfiguration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.source.url
      name: Source
      type: string
    - jsonPath: .spec.source.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HelmConfiguration holds or names a chart that helm stages can
          refer to.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec holds the chart and says how to render it.
            properties:
              annotate:
                description: |-
                  Annotate adds annotations to rendered objects, in order, so that a chart
                  need not be edited to say how its objects are applied.
                items:
                  description: HelmAnnotationRule adds annotations to some of a chart's
                    objects.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations are added, and replace those of the
                        same key.
                      minProperties: 1
                      type: object
                    kind:
                      description: Kind is the kind of the objects.
                      minLength: 1
                      type: string
                    name:
                      description: Name narrows the rule to objects of this name,
                        in which * stands for any text.
                      type: string
                  required:
                  - annotations
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              chart:
                description: Chart is the Chart.yaml of an inline chart.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              crdPolicy:
                description: |-
                  CRDPolicy is for the CRDs of the crds directory. With Create, the default, they are created
                  if absent. With Update, changes to them are applied too.
                enum:
                - Create
                - Update
                type: string
              crds:
                description: |-
                  CRDs are the files in the crds directory of an inline chart. Their objects
                  are created if absent, and never deleted. See crdPolicy.
                items:
                  description: HelmFile is one file of an inline chart.
                  properties:
                    content:
                      description: Content is an object, which is written as YAML
                        to make the file's text.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is the file's path, which may not leave its
                        directory.
                      minLength: 1
                      type: string
                    template:
                      description: Template is the file's text, in place of content.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              defaultValues:
                description: DefaultValues is the values.yaml of an inline chart.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              files:
                description: |-
                  Files are the other files of an inline chart, by their path in it, such as
                  values.schema.json, or charts/cache/Chart.yaml for a subchart.
                items:
                  description: HelmFile is one file of an inline chart.
                  properties:
                    content:
                      description: Content is an object, which is written as YAML
                        to make the file's text.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is the file's path, which may not leave its
                        directory.
                      minLength: 1
                      type: string
                    template:
                      description: Template is the file's text, in place of content.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              hooks:
                description: |-
                  Hooks says what becomes of the chart's hooks. Run runs them as Helm does, and needs values.
                  Skip leaves them out. Flatten, the default, applies those for an install or an upgrade as
                  ordinary objects.
                enum:
                - Run
                - Skip
                - Flatten
                type: string
              lookup:
                description: |-
                  Lookup lets the function lookup read the release's namespace and cluster-scoped kinds.
                  Without it, lookup finds nothing.
                type: boolean
              releaseName:
                description: |-
                  ReleaseName is .Release.Name, and may hold ${...}. The default is the
                  facade's name, or unknown for a facade taken over from KCC Compositions.
                type: string
              releaseNamespace:
                description: |-
                  ReleaseNamespace is .Release.Namespace and the namespace of objects that
                  name none, and may hold ${...}. It is for a Composition whose namespaceMode
                  is explicit. The default is the facade's namespace.
                type: string
              source:
                description: Source names a packaged chart to fetch, in place of an
                  inline one.
                properties:
                  chart:
                    description: Chart is the chart's name in that repository.
                    maxLength: 253
                    minLength: 1
                    type: string
                  digest:
                    description: |-
                      Digest fixes the content: it is the digest of the manifest in a registry,
                      which helm push prints, or that of the .tgz file.
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  path:
                    description: |-
                      Path is a chart's directory or archive, which the segue command reads as an inline chart.
                      It is relative to the file that names it, and takes no other field. A Composition in a
                      cluster is not valid with it.
                    type: string
                  repo:
                    description: Repo is the https:// address of a chart repository,
                      which has an index.yaml.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  secretRef:
                    description: |-
                      SecretRef names a Secret with the keys username and password, or
                      .dockerconfigjson, and ca.crt for a private certificate authority.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        minLength: 1
                        type: string
                      namespace:
                        description: |-
                          Namespace defaults to that of the HelmConfiguration, or to
                          composition-system for a stage's inline template.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: URL is oci://HOST/PATH/CHART, or the https:// address
                      of a .tgz file.
                    maxLength: 2048
                    pattern: ^(oci|https)://[^/@]+/.+$
                    type: string
                  version:
                    description: |-
                      Version is the chart's version, which is the tag in a registry. For a repository or a registry
                      it may be a range, such as ~1.4. That is resolved when a revision is made.
                    maxLength: 128
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set either url, or repo and chart
                  rule: has(self.path) || has(self.url) != has(self.repo) && has(self.repo)
                    == has(self.chart)
                - message: an oci:// source needs a version or a digest
                  rule: '!has(self.url) || !self.url.startsWith(''oci://'') || has(self.version)
                    || has(self.digest)'
              templates:
                description: Templates are the files in the templates directory of
                  an inline chart.
                items:
                  description: HelmFile is one file of an inline chart.
                  properties:
                    content:
                      description: Content is an object, which is written as YAML
                        to make the file's text.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is the file's path, which may not leave its
                        directory.
                      minLength: 1
                      type: string
                    template:
                      description: Template is the file's text, in place of content.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              values:
                description: |-
                  Values override the chart's default values, with CEL expressions as ${...}
                  in their strings and keys. Without them the chart sees the facade, the
                  Context and earlier stages under .Values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: set exactly one of source and chart
              rule: has(self.source) != has(self.chart)
            - message: defaultValues, templates, crds and files belong to an inline
                chart, not to a source
              rule: '!has(self.source) || !(has(self.defaultValues) || has(self.templates)
                || has(self.crds) || has(self.files))'
          status:
            description: 'Status is empty: errors show on the Compositions that use
              the configuration.'
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
