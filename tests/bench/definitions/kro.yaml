# The workload, for kro. A resource without readyWhen is ready once it exists.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: app
spec:
  schema:
    group: bench.example.com
    apiVersion: v1alpha1
    kind: App
    spec:
      image: string | required=true
  resources:
  - id: settings
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-settings
      data:
        image: ${schema.spec.image}
  - id: account
    template:
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: ${schema.metadata.name}
  - id: secret
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}
      stringData:
        token: token-of-${schema.metadata.name}
  - id: deployment
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${schema.metadata.name}
        annotations:
          bench.example.com/settings: ${settings.metadata.uid}
      spec:
        replicas: 0
        selector:
          matchLabels:
            app: ${schema.metadata.name}
        template:
          metadata:
            labels:
              app: ${schema.metadata.name}
          spec:
            containers:
            - name: server
              image: ${schema.spec.image}
  - id: service
    template:
      apiVersion: v1
      kind: Service
      metadata:
        name: ${schema.metadata.name}
        annotations:
          bench.example.com/settings: ${settings.metadata.uid}
      spec:
        selector:
          app: ${schema.metadata.name}
        ports:
        - port: 80
  - id: endpoint
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-endpoint
        labels:
          bench.example.com/endpoint: "true"
      data:
        address: ${service.spec.clusterIP}
        release: RELEASE
