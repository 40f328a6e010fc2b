  - name: server
    type: cel
    template: |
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
              matchLabels:
                app: ${facade.metadata.name}
            template:
              metadata:
                labels:
                  app: ${facade.metadata.name}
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
            selector:
              app: ${facade.metadata.name}
            ports:
            - port: 80
