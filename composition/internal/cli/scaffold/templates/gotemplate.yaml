  - name: server
    type: gotemplate
    strict: true
    template: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{ .facade.metadata.name | quote }}
      spec:
        replicas: {{ .facade.spec.replicas }}
        selector:
          matchLabels:
            app: {{ .facade.metadata.name | quote }}
        template:
          metadata:
            labels:
              app: {{ .facade.metadata.name | quote }}
          spec:
            containers:
            - name: server
              image: {{ .facade.spec.image | quote }}
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ .facade.metadata.name | quote }}
      spec:
        selector:
          app: {{ .facade.metadata.name | quote }}
        ports:
        - port: 80
