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
  variables:
  - {name: database, expression: facade.metadata.name + "-database"}
  - {name: cache, expression: facade.metadata.name + "-cache"}
  libraryFiles: [lib/*.j2]
  expanders:
  - name: database
    dependsOn: []
    strict: true
    templateFile: stages/database.yaml.j2

  # The app waits for a cache that is new or has changed, but not for one that has crashed
  # since. A cache that is unhealthy for ten minutes makes the facade Stalled.
  - name: cache
    dependsOn: []
    gate: OnChange
    timeout: 10m
    strict: true
    templateFile: stages/cache.yaml.j2

  # A Job cannot be edited, so a new image replaces it, and it runs again.
  - name: migrate
    dependsOn: [database]
    strict: true
    templateFile: stages/migrate.yaml.j2

  # It depends on the database through the migration, so it may read the values of all three.
  - name: app
    dependsOn: [migrate, cache]
    strict: true
    templateFile: stages/app.yaml.j2

  # While the database or the app is unhealthy, a new host waits. An Ingress that someone
  # edits or deletes meanwhile is still restored, as it was last applied.
  - name: route
    dependsOn: [app]
    when: has(facade.spec.host)
    strict: true
    templateFile: stages/route.yaml.j2
  outputs:
    url: http://${facade.spec.?host.orValue(facade.metadata.name + "." + facade.metadata.namespace + ".svc")}
