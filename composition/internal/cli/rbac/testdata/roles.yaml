# Roles of its own, from an enum, and from free text.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema:
    kind: App
    spec:
      listed: string | default=view enum="view,edit"
      free: string | required=true
  expanders:
  - name: only
    template: |
      {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: {{ facade.metadata.name }}}}
      {% for kind, name in [("Role", facade.metadata.name), ("ClusterRole", facade.spec.listed), ("ClusterRole", facade.spec.free)] %}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: binding-{{ loop.index }}}
      roleRef: {kind: {{ kind }}, name: {{ name }}}
      {% endfor %}
---
{apiVersion: facade.compositions.google.com/v1, kind: App, metadata: {name: shop}, spec: {free: auditor}}
