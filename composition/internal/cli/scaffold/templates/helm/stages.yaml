  # The stages, in order. Each starts when the one before it is healthy.
  expanders:
  - name: server
    type: helm
    strict: true
    template: |
      # For a published chart: source: {url: oci://registry.example.com/charts/website, version: 1.0.0}
      source: {path: chart}
      # The chart's values, made from the facade.
      values:
        image: ${facade.spec.image}
        replicaCount: ${facade.spec.replicas}
        labels: ${variables.labels}
