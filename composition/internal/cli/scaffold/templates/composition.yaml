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
  # The stages, in order. Each starts when the one before it is healthy.
  expanders:
STAGES
  # These appear in the facade's status.
  outputs:
    url: http://${facade.metadata.name}.${facade.metadata.namespace}.svc
