apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: shop
  labels:
    team: web
spec:
  schema:
    group: kro.run
    apiVersion: v1alpha1
    kind: Shop
    shortNames:
    - sh
    types:
      Region:
        name: string | required=true
        weight: integer | default=1
    spec:
      regions: '[]Region | required=true'
      tiers: '[]string | default=["web","api"]'
      public: boolean | default=false
      ratio: float | default=2
      note: string
      annotations: map[string]string
    additionalPrinterColumns:
    - name: Address
      type: string
      jsonPath: .status.address
  namespaceMode: explicit
  readiness:
  - kind: Service
    readyIf: self.spec.clusterIP != ""
  - {kind: ConfigMap, readyIf: "true"}
  outputs:
    address: ${stages.service[0].?spec.clusterIP}
    url: '${stages.service[0].?spec.clusterIP.hasValue() && stages.service[0].?spec.ports[0].port.hasValue() ? dyn("http://" + stages.service[0].spec.clusterIP + ":" + string(stages.service[0].spec.ports[0].port)) : optional.none()}'
    balancer: ${stages.service[0].?status.loadBalancer.ingress[0].ip}
    routes: ${stages.routes.sortBy(o, int(o.metadata.annotations["compositions.google.com/index"])).map(r, r.metadata.name)}
    counts:
      routes: ${size(stages.routes)}
      peers: ${size(values.peers)}
    host: ${stages.entrance[?0].data.host}
    exposure: '${(facade.spec.public ? size(stages.banner) > 0 && stages.banner[0].?data.text.hasValue() : true) ? dyn(facade.spec.public ? stages.banner[0].data.text : ''private'') : optional.none()}'
  expanders:
  - name: service
    type: cel
    dependsOn: []
    template: |
      resources:
      - name: service
        definition:
          apiVersion: v1
          kind: Service
          metadata:
            name: ${facade.metadata.name}
          spec:
            ports:
            - port: 80
  - name: routes
    type: cel
    dependsOn: [service]
    template: |
      resources:
      - name: routes
        forEach:
          in: 'facade.spec.regions.map(region, facade.spec.tiers.map(tier, {"region": region, "tier": tier})).flatten(1)'
          as: item
          keyAs: itemIndex
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${facade.metadata.name}-${item.region.name}-${item.tier}
            annotations: '${facade.spec.?annotations.orValue({}).merge({"compositions.google.com/ready-if": "self.data.weight != \"0\""}).merge({"compositions.google.com/index": string(itemIndex)})}'
          data:
            weight: ${string(item.region.weight)}
            service: ${stages.service[0].metadata.name}
  - name: peers
    type: getter
    dependsOn: []
    template: |
      valuesFrom:
      - name: peers
        resourceRef:
          version: v1
          kind: ConfigMap
          namespace: ${facade.metadata.namespace}
          selector:
            matchLabels:
              peer-of: ${facade.metadata.name}
        fieldRef:
        - {path: ., as: object}
  - name: login
    type: getter
    dependsOn: []
    template: |
      valuesFrom:
      - name: login
        resourceRef:
          version: v1
          kind: Secret
          name: login
        fieldRef:
        - {path: ., as: object}
  - name: settings
    type: getter
    dependsOn: []
    template: |
      valuesFrom:
      - name: settings
        resourceRef:
          version: v1
          kind: ConfigMap
          name: settings
        fieldRef:
        - {path: ., as: object}
      # This waits for the condition, because readyWhen is never set.
      - name: settings_ready
        resourceRef:
          version: v1
          kind: ConfigMap
          name: '${values.settings.object.data.phase == "done" ? values.settings.object.metadata.name : values.settings.readyWhen}'
  - name: summary
    type: cel
    dependsOn: [routes, peers, login, settings]
    template: |
      resources:
      - name: summary
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${facade.metadata.name}-summary
          data:
            routes: ${stages.routes.sortBy(o, int(o.metadata.annotations["compositions.google.com/index"])).map(r, r.metadata.name).join(",")}
            peers: ${values.peers.map(o, o.object).map(values_, values_.data.host).join(",")}
            user: ${string(base64.decode(values.login.object.data.user))}
            price: ${'$'}${string(double(facade.spec.ratio) * 1.25)}
            note: ${facade.spec.?note.orValue("")}
            enabled: "on"
            script: |
              echo ${"${HOME}"}
              echo ${values.settings.object.data.domain}
  - name: entrance
    type: cel
    dependsOn: [settings]
    when: facade.spec.public
    template: |
      resources:
      - name: entrance
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${facade.metadata.name}-entrance
          data:
            host: ${facade.metadata.name}.${values.settings.object.data.domain}
  - name: banner
    type: cel
    dependsOn: [entrance]
    when: facade.spec.public
    template: |
      resources:
      - name: banner
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${facade.metadata.name}-banner
          data:
            text: Visit ${stages.entrance[0].data.host}
