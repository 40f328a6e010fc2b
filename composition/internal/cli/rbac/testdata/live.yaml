# Each role shows that a stage was rendered, though it needs what only a cluster has.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema: {kind: App}
  expanders:
  - name: service
    template: '{apiVersion: v1, kind: Service, metadata: {name: app}}'
  - name: read
    type: getter
    template: |
      valuesFrom:
      - name: token
        resourceRef: {kind: Secret, namespace: vault, name: token}
        fieldRef: [{path: .data.token, as: data}]
      - name: nodes
        resourceRef: {kind: Node, selector: {}}
        fieldRef: [{path: .metadata.name, as: name}]
  - name: getter
    strict: true
    template: |
      {% for node in values.nodes %}
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: "{{ node.name }}", annotations: {token: {{ values.token.data | b64decode | tojson }}}}
      roleRef: {kind: ClusterRole, name: after-getter}
      {% endfor %}
  - name: jinja
    strict: true
    template: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: jinja, annotations: {next: "{{ stages.service[0].status.port + 1 }}"}}
      roleRef: {kind: ClusterRole, name: after-jinja}
  - name: template
    type: gotemplate
    template: |
      {{ if .values.service.app.spec.clusterIP }}
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: template}
      roleRef: {kind: ClusterRole, name: after-template}
      {{ end }}
  - name: cel
    type: cel
    template: |
      resources:
      - name: binding
        definition:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata:
            name: cel
            annotations:
              address: ${stages.service[0].spec.clusterIP}
              host: ${stages.service[0].status.loadBalancer.ingress[0].hostname}
          roleRef: {kind: ClusterRole, name: after-cel}
  - name: context
    type: cel
    template: |
      resources:
      - name: binding
        definition:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata:
            name: ${context.spec.project}-${context.spec.values.region}
          roleRef: {kind: ClusterRole, name: with-context}
