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
    templateFile: stages/server.yaml.j2

  # This runs when a facade is deleted, while the server is still up.
  onDelete:
  - name: backup
    strict: true
    timeout: 1h
    templateFile: stages/backup.yaml.j2
  outputs:
    host: ${facade.spec.server}.${facade.metadata.namespace}.svc
