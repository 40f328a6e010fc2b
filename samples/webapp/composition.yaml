# A web application whose database is migrated before any of its Pods start.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: webapp
spec:
  description: WebApp is a web server with its settings, its migration and its address.
  schema:
    kind: WebApp
    spec:
      image: string | required=true description="The image of the server."
      replicas: integer | default=2 minimum=1 description="How many Pods serve."
      port: integer | default=80 description="The port that the server listens on."
      settings: 'map[string]string | description="Environment variables for the server and the migration."'
  # An edit that would delete an object with data waits for segue approve.
  approval: DataLoss
  expanders:
  - name: config
    type: jinja2
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ facade.metadata.name }}-settings
      data: {{ facade.spec.settings | default({}) | tojson }}
      ---
      # Applied once, so the first password stays.
      apiVersion: v1
      kind: Secret
      metadata:
        name: {{ facade.metadata.name }}-database
        annotations:
          compositions.google.com/apply: once
      stringData:
        DATABASE_PASSWORD: {{ password(32) | quote }}

  # A Job cannot be edited, so a new image replaces it, and it runs again.
  - name: migrate
    type: jinja2
    template: |
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: {{ facade.metadata.name }}-migrate
        annotations:
          compositions.google.com/apply: replace
      spec:
        backoffLimit: 2
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: migrate
              image: {{ facade.spec.image | quote }}
              command: [sh, -c, echo the database is up to date]
              envFrom:
              - configMapRef: {name: {{ facade.metadata.name }}-settings}
              - secretRef: {name: {{ facade.metadata.name }}-database}

  - name: serve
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
                annotations:
                  # New settings start new Pods.
                  settings: ${json.encode(facade.spec.?settings.orValue({}))}
              spec:
                containers:
                - name: server
                  image: ${facade.spec.image}
                  ports:
                  - containerPort: ${facade.spec.port}
                  envFrom:
                  - configMapRef:
                      name: ${facade.metadata.name}-settings
                  - secretRef:
                      name: ${facade.metadata.name}-database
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
            - port: ${facade.spec.port}
      - name: budget
        when: facade.spec.replicas > 1
        definition:
          apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata:
            name: ${facade.metadata.name}
          spec:
            maxUnavailable: 1
            selector:
              matchLabels:
                app: ${facade.metadata.name}

  # The cluster chooses the Service's address.
  - name: locate
    type: getter
    template: |
      valuesFrom:
      - name: address
        resourceRef: {version: v1, kind: Service, resource: services}
        fieldRef:
        - {path: .spec.clusterIP, as: ip}

  - name: publish
    type: jinja2
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ facade.metadata.name }}-endpoint
      data:
        url: http://{{ values.address.ip }}:{{ facade.spec.port }}
        migratedBy: {{ stages.migrate[0].metadata.name }}
  outputs:
    url: ${stages.publish[0].data.url}
