# A service whose stages form a graph. The two branches start together, and a stage that
# is unhealthy holds back only what depends on it.
#
#   database ── migrate ──┐
#                         ├── app ── route
#   cache ────────────────┘
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: webservice
spec:
  description: WebService is a web server with a PostgreSQL database and a Valkey cache.
  schema:
    kind: WebService
    spec:
      image: string | required=true description="The image of the server."
      replicas: integer | default=2 minimum=1 description="How many Pods serve."
      host: string | description="The public host name. Without one, the service is internal."
      cacheMegabytes: integer | default=64 minimum=16 description="How much the cache may hold."
  # An edit that would delete an object with data waits for segue approve.
  approval: DataLoss
  expanders:
  - name: database
    dependsOn: []
    strict: true
    template: |
      {% set name = facade.metadata.name ~ "-database" %}
      # Applied once, so the first password stays.
      apiVersion: v1
      kind: Secret
      metadata:
        name: {{ name }}
        annotations:
          compositions.google.com/apply: once
      stringData:
        password: {{ password(32) | quote }}
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ name }}
      spec:
        clusterIP: None
        selector: {app: {{ name | quote }}}
        ports:
        - port: 5432
      ---
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: {{ name }}
      spec:
        serviceName: {{ name }}
        selector:
          matchLabels: {app: {{ name | quote }}}
        template:
          metadata:
            labels: {app: {{ name | quote }}}
          spec:
            containers:
            - name: postgres
              image: postgres:17-alpine
              env:
              - {name: PGDATA, value: /var/lib/postgresql/data/files}
              - name: POSTGRES_PASSWORD
                valueFrom:
                  secretKeyRef: {name: {{ name | quote }}, key: password}
              readinessProbe:
                exec:
                  command: [pg_isready, --host, localhost]
              volumeMounts:
              - {name: data, mountPath: /var/lib/postgresql/data}
        # Deleting the facade deletes the data. To keep it, write Retain here, and give the
        # Secret the annotation compositions.google.com/on-delete: keep.
        persistentVolumeClaimRetentionPolicy:
          whenDeleted: Delete
        volumeClaimTemplates:
        - metadata:
            name: data
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 1Gi}

  # The app waits for a cache that is new or has changed, but not for one that has crashed
  # since. A cache that is unhealthy for ten minutes makes the facade Stalled.
  - name: cache
    dependsOn: []
    gate: OnChange
    timeout: 10m
    strict: true
    template: |
      {% set name = facade.metadata.name ~ "-cache" %}
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ name }}
      spec:
        selector: {app: {{ name | quote }}}
        ports:
        - port: 6379
      ---
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{ name }}
      spec:
        selector:
          matchLabels: {app: {{ name | quote }}}
        template:
          metadata:
            labels: {app: {{ name | quote }}}
          spec:
            containers:
            - name: valkey
              image: valkey/valkey:8-alpine
              args: [--maxmemory, {{ facade.spec.cacheMegabytes }}mb, --save, ""]

  # A Job cannot be edited, so a new image replaces it, and it runs again.
  - name: migrate
    dependsOn: [database]
    strict: true
    template: |
      {% set database = values.service[facade.metadata.name ~ "-database"] %}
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
              env:
              - {name: PGHOST, value: {{ database.metadata.name | quote }}}
              - name: PGPASSWORD
                valueFrom:
                  secretKeyRef: {name: {{ facade.metadata.name }}-database, key: password}

  # It depends on the database through the migration, so it may read the values of all three.
  - name: app
    dependsOn: [migrate, cache]
    strict: true
    template: |
      {% set name = facade.metadata.name %}
      {% set database = values.service[name ~ "-database"] %}
      {% set cache = values.service[name ~ "-cache"] %}
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ name }}
      spec:
        selector: {app: {{ name | quote }}}
        ports:
        - port: 80
      ---
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{ name }}
      spec:
        replicas: {{ facade.spec.replicas }}
        selector:
          matchLabels: {app: {{ name | quote }}}
        template:
          metadata:
            labels: {app: {{ name | quote }}}
          spec:
            containers:
            - name: server
              image: {{ facade.spec.image | quote }}
              env:
              - name: CACHE_URL
                value: redis://{{ cache.metadata.name }}:{{ cache.spec.ports[0].port }}
              - {name: PGHOST, value: {{ database.metadata.name | quote }}}
              - name: PGPASSWORD
                valueFrom:
                  secretKeyRef: {name: {{ name }}-database, key: password}

  # While the database or the app is unhealthy, a new host waits. An Ingress that someone
  # edits or deletes meanwhile is still restored, as it was last applied.
  - name: route
    dependsOn: [app]
    when: has(facade.spec.host)
    strict: true
    template: |
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata:
        name: {{ facade.metadata.name }}
      spec:
        rules:
        - host: {{ facade.spec.host | quote }}
          http:
            paths:
            - path: /
              pathType: Prefix
              backend:
                service:
                  name: {{ facade.metadata.name }}
                  port: {number: 80}
  outputs:
    url: http://${facade.spec.?host.orValue(facade.metadata.name + "." + facade.metadata.namespace + ".svc")}
