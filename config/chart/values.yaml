# The chart of a release names that release's image. From a checkout, build one with `make image`.
image: segue:dev
# Names of Secrets in composition-system.
imagePullSecrets: []

# Binds the controller to cluster-admin, so that no Composition lacks a permission.
unrestricted: false

namespace:
  # Whether the chart holds the namespace composition-system. It never does when the
  # release itself is stored there, since Helm then needs the namespace first.
  create: true

# Each name adds a Deployment for the facades labelled compositions.google.com/shard=NAME.
shards: []

# These hold for every Deployment.
replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 2Gi
# More flags for `segue controller`, such as --log-format=json.
extraArgs: []
# Such as HTTPS_PROXY.
env: []
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""

monitoring:
  # These two need the CRDs of the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard.
  dashboard: false
  # More labels for all of these, for a Prometheus that selects by label.
  labels: {}
