# Sends stages of type peers to the program in this directory.
apiVersion: composition.google.com/v1alpha1
kind: ExpanderVersion
metadata:
  name: composition-peers
  namespace: composition-system
spec:
  type: grpc
  validVersions: [v1.0.0]
  # For a controller on the same machine. In a cluster, name the expander's Service.
  endpoint: 127.0.0.1:7443
