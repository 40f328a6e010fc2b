  - name: server
    type: helm
    strict: true
    template: |
      # The chart's values, made from the facade.
      values:
        image: ${facade.spec.image}
        replicaCount: ${facade.spec.replicas}
      # For a published chart, replace chart and templates with:
      #   source: {url: oci://registry.example.com/charts/website, version: 1.0.0}
      chart: {apiVersion: v2, name: website, version: 0.1.0}
      templates:
      - name: deployment.yaml
        template: |
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: {{ .Release.Name | quote }}
          spec:
            replicas: {{ .Values.replicaCount }}
            selector:
              matchLabels:
                app: {{ .Release.Name | quote }}
            template:
              metadata:
                labels:
                  app: {{ .Release.Name | quote }}
              spec:
                containers:
                - name: server
                  image: {{ .Values.image | quote }}
      - name: service.yaml
        template: |
          apiVersion: v1
          kind: Service
          metadata:
            name: {{ .Release.Name | quote }}
          spec:
            selector:
              app: {{ .Release.Name | quote }}
            ports:
            - port: 80
