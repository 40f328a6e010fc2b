# Configuration kinds in Segue's own group, one with its CRD and one without.
# The Secret is not in the files, so no server is asked.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema: {kind: App}
  expanders:
  - {name: kcl, type: kcl, configref: {name: main}}
  - {name: cue, type: cue, configref: {name: main}}
---
{apiVersion: composition.google.com/v1alpha1, kind: KCLConfiguration, metadata: {name: main}}
---
{apiVersion: composition.google.com/v1alpha1, kind: CUEConfiguration, metadata: {name: main}}
---
apiVersion: composition.google.com/v1alpha1
kind: ExpanderVersion
metadata: {name: composition-kcl, namespace: composition-system}
spec:
  type: grpc
  validVersions: [v1.0.0]
  endpoint: 127.0.0.1:8443
  tls: {secretName: peers}
  config: {group: composition.google.com, version: v1alpha1, kind: KCLConfiguration}
---
apiVersion: composition.google.com/v1alpha1
kind: ExpanderVersion
metadata: {name: composition-cue, namespace: composition-system}
spec:
  type: grpc
  validVersions: [v1.0.0]
  endpoint: 127.0.0.1:8443
  tls: {secretName: peers}
  config: {group: composition.google.com, version: v1alpha1, kind: CUEConfiguration}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kclconfigs.composition.google.com}
spec:
  group: composition.google.com
  scope: Namespaced
  names: {kind: KCLConfiguration, plural: kclconfigs}
  versions:
  - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
