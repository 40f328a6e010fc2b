# The facade kind, where no engine makes it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apps.bench.example.com
spec:
  group: bench.example.com
  scope: Namespaced
  names: {kind: App, plural: apps}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [image]
            properties:
              image: {type: string}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
