resources:
- name: deployment
  definition:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${facade.metadata.name}
    spec:
      replicas: ${facade.spec.replicas}
      selector:
        matchLabels: ${variables.labels}
      template:
        metadata:
          labels: ${variables.labels}
        spec:
          containers:
          - name: server
            image: ${facade.spec.image}
- name: service
  definition:
    apiVersion: v1
    kind: Service
    metadata:
      name: ${facade.metadata.name}
    spec:
      selector: ${variables.labels}
      ports:
      - port: 80
