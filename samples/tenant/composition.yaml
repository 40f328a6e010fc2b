# A team's namespace, with a quota and access for each member.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: tenant
spec:
  description: Tenant is a team's namespace, its quota and its members.
  schema:
    kind: Tenant
    scope: Cluster
    shortNames: [tn]
    types:
      Member:
        name: string | required=true description="The member's user name."
        role: string | default=view enum="view,edit,admin" description="What the member may do."
    spec:
      members: '[]Member | default=[] description="Who may use the namespace."'
      cpu: integer | default=4 minimum=1 description="How many cores the team may request."
      memoryGi: integer | default=8 minimum=1 description="How much memory it may request, in GiB."
    status:
      namespace: string
    validation:
    - self.memoryGi >= self.cpu
    additionalPrinterColumns:
    - {name: Cores, type: integer, jsonPath: .spec.cpu}
  # An edit that would delete an object with data waits for segue approve.
  approval: DataLoss
  expanders:
  - name: space
    type: gotemplate
    strict: true
    template: |
      {{- $namespace := printf "team-%s" .facade.metadata.name }}
      apiVersion: v1
      kind: Namespace
      metadata:
        name: {{ $namespace }}
      ---
      apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: tenant
        namespace: {{ $namespace }}
      spec:
        hard:
          requests.cpu: "{{ .facade.spec.cpu }}"
          requests.memory: {{ .facade.spec.memoryGi }}Gi

  # Nobody gets in before the quota is there. A binding's role cannot be edited, so
  # it is part of the name.
  - name: access
    type: gotemplate
    strict: true
    template: |
      {{- range .facade.spec.members }}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        name: {{ printf "%s-%s" .role .name | quote }}
        namespace: team-{{ $.facade.metadata.name }}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .role }}}
      subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: User, name: {{ .name | quote }}}
      {{- end }}
  outputs:
    namespace: team-${facade.metadata.name}
