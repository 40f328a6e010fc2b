# A PostgreSQL server that is hard to lose. In production it cannot be deleted. Elsewhere it is
# dumped to a volume first. Its facade can be renamed, because no child has the facade's name.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: postgres
spec:
  description: Postgres is a PostgreSQL server that is backed up before it is deleted.
  schema:
    kind: Postgres
    plural: postgreses
    spec:
      server: string | required=true immutable=true pattern="^[a-z][a-z0-9-]{0,29}$" description="The name of the Service and of the other objects."
      tier: string | default="staging" enum="staging,production" description="A production server cannot be deleted."
      storageGi: integer | default=1 minimum=1 description="The size of the volume."
  protectIf: facade.spec.tier == "production"
  # An edit of this file that would prune the claim, the Secret or the StatefulSet waits for segue approve.
  approval: DataLoss
  expanders:
  - name: server
    strict: true
    template: |
      {% set name = facade.spec.server %}
      {# The data and its password have the label too, so that they outlast a deleted namespace. #}
      {% set protected = "true" if facade.spec.tier == "production" else "false" %}
      apiVersion: v1
      kind: Secret
      metadata:
        name: {{ name }}
        labels:
          compositions.google.com/protected: {{ protected | quote }}
        annotations:
          compositions.google.com/apply: once
      stringData:
        password: {{ password(32) | quote }}
      ---
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ name }}
        labels:
          compositions.google.com/protected: {{ protected | quote }}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ facade.spec.storageGi }}Gi}
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ name }}
      spec:
        selector: {postgres: {{ name | quote }}}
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
          matchLabels: {postgres: {{ name | quote }}}
        template:
          metadata:
            labels: {postgres: {{ name | quote }}}
          spec:
            containers:
            - name: postgres
              image: postgres:17-alpine
              env:
              - {name: PGDATA, value: /data/postgres}
              - name: POSTGRES_PASSWORD
                valueFrom:
                  secretKeyRef: {name: {{ name | quote }}, key: password}
              readinessProbe:
                exec:
                  command: [pg_isready, --host, localhost]
              volumeMounts:
              - {name: data, mountPath: /data}
            volumes:
            - name: data
              persistentVolumeClaim: {claimName: {{ name | quote }}}

  # This runs when a facade is deleted, while the server is still up.
  onDelete:
  - name: backup
    strict: true
    timeout: 1h
    template: |
      {% set server = facade.spec.server %}
      {# The UID keeps this backup apart from that of an earlier server of the same name. #}
      {% set name = server ~ "-backup-" ~ facade.metadata.uid[:8] %}
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ name }}
        annotations:
          compositions.google.com/on-delete: keep
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ facade.spec.storageGi }}Gi}
      ---
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: {{ name }}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: dump
              image: postgres:17-alpine
              command: [pg_dumpall, --host, {{ server | quote }}, --username, postgres, --file, /backup/all.sql]
              env:
              - name: PGPASSWORD
                valueFrom:
                  secretKeyRef: {name: {{ server | quote }}, key: password}
              volumeMounts:
              - {name: backup, mountPath: /backup}
            volumes:
            - name: backup
              persistentVolumeClaim: {claimName: {{ name | quote }}}
  outputs:
    host: ${facade.spec.server}.${facade.metadata.namespace}.svc
