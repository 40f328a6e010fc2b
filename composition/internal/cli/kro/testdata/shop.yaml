apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: shop
  labels: {team: web}
spec:
  schema:
    apiVersion: v1alpha1
    kind: Shop
    shortNames: [sh]
    types:
      Region:
        name: string | required=true
        weight: integer | default=1
    spec:
      regions: "[]Region | required=true"
      tiers: '[]string | default=["web","api"]'
      public: boolean | default=false
      ratio: float | default=2
      note: string
      annotations: map[string]string
    status:
      address: ${service.spec.clusterIP}
      url: http://${service.spec.clusterIP}:${string(service.spec.ports[0].port)}
      balancer: ${service.status.loadBalancer.ingress[0].ip}
      routes: ${routes.map(r, r.metadata.name)}
      counts:
        routes: ${size(routes)}
        peers: ${size(peers)}
      host: ${entrance.data.host}
      exposure: "${schema.spec.public ? banner.data.text : 'private'}"
    additionalPrinterColumns:
    - {name: Address, type: string, jsonPath: .status.address}
  resources:
  - id: summary
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-summary
      data:
        routes: ${routes.map(r, r.metadata.name).join(",")}
        peers: ${peers.map(values, values.data.host).join(",")}
        user: ${string(login.data.user)}
        price: $${string(schema.spec.ratio * 1.25)}
        note: ${schema.spec.?note}
        enabled: "on"
        script: |
          echo ${"${HOME}"}
          echo ${settings.data.domain}
  - id: settings
    readyWhen:
    - ${settings.data.phase == "done"}
    externalRef:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: settings
  - id: login
    externalRef:
      apiVersion: v1
      kind: Secret
      metadata:
        name: login
  - id: peers
    externalRef:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        namespace: ${schema.metadata.namespace}
        selector:
          matchLabels:
            peer-of: ${schema.metadata.name}
  - id: service
    readyWhen:
    - ${service.spec.clusterIP != ""}
    template:
      apiVersion: v1
      kind: Service
      metadata:
        name: ${schema.metadata.name}
      spec:
        ports:
        - port: 80
  - id: routes
    forEach:
    - region: ${schema.spec.regions}
    - tier: ${schema.spec.tiers}
    readyWhen:
    - ${each.data.weight != "0"}
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-${region.name}-${tier}
        annotations: ${schema.spec.?annotations}
      data:
        weight: ${string(region.weight)}
        service: ${service.metadata.name}
  - id: entrance
    includeWhen:
    - ${schema.spec.public}
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-entrance
      data:
        host: ${schema.metadata.name}.${settings.data.domain}
  - id: banner
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-banner
      data:
        text: Visit ${entrance.data.host}
