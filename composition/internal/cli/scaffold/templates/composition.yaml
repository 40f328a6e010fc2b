# yaml-language-server: $schema=schema.json
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: website
spec:
  description: Website is a web server and its address.
  # The API that this Composition offers. facade.yaml is an object of it.
  schema:
    kind: Website
    spec:
      image: string | required=true description="The image of the server."
      replicas: integer | default=1 minimum=1 description="How many Pods serve."
  # An edit that would delete or replace a volume claim, a Secret or the like waits for segue approve.
  approval: DataLoss
  # Values that every stage can read. Each is a CEL expression.
  variables:
  - name: labels
    expression: "{'app': facade.metadata.name}"
STAGES
  # These appear in the facade's status.
  outputs:
    url: http://${facade.metadata.name}.${facade.metadata.namespace}.svc
