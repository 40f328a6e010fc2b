# The workload, for Segue. kro.yaml and bare.go make the same objects.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: app
spec:
  schema:
    group: bench.example.com
    apiVersion: v1alpha1
    kind: App
    spec:
      image: string | required=true
  readiness:
  - {group: apps, kind: Deployment, readyIf: "true"}
  expanders:
  - name: base
    type: jinja2
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ facade.metadata.name }}-settings
      data:
        image: {{ facade.spec.image }}
      ---
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: {{ facade.metadata.name }}
      ---
      apiVersion: v1
      kind: Secret
      metadata:
        name: {{ facade.metadata.name }}
      stringData:
        token: token-of-{{ facade.metadata.name }}
  - name: serve
    type: jinja2
    template: |
      {% set settings = values.configmap[facade.metadata.name ~ "-settings"] %}
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{ facade.metadata.name }}
        annotations:
          bench.example.com/settings: "{{ settings.metadata.uid }}"
      spec:
        replicas: 0
        selector:
          matchLabels:
            app: {{ facade.metadata.name }}
        template:
          metadata:
            labels:
              app: {{ facade.metadata.name }}
          spec:
            containers:
            - name: server
              image: {{ facade.spec.image }}
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ facade.metadata.name }}
        annotations:
          bench.example.com/settings: "{{ settings.metadata.uid }}"
      spec:
        selector:
          app: {{ facade.metadata.name }}
        ports:
        - port: 80
  - name: publish
    type: jinja2
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ facade.metadata.name }}-endpoint
        labels:
          bench.example.com/endpoint: "true"
      data:
        address: {{ values.service[facade.metadata.name].spec.clusterIP }}
        release: RELEASE
