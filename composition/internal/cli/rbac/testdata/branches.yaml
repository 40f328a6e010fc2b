# Each kind but the first is in a branch that the example does not take.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema:
    kind: App
    spec:
      shape: string | default=stateless enum="stateless,stateful"
      exposed: boolean | default=false
      replicas: integer | default=1
      password: string
      tier: string | default=free
      tasks: '[]string | default=[]'
  expanders:
  - name: base
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: base}
      ---
      apiVersion: apps/v1
      {% if facade.spec.shape == "stateless" %}
      kind: Deployment
      {% else %}
      kind: StatefulSet
      {% endif %}
      metadata: {name: app}
      {% for task in facade.spec.tasks %}
      ---
      {apiVersion: batch/v1, kind: Job, metadata: {name: {{ task }}}}
      {% endfor %}
      {% if facade.spec.replicas > 5 %}
      ---
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: app}
      spec:
        scaleTargetRef:
          apiVersion: apps/v1
          kind: ReplicaSet
      {% endif %}
      {% if facade.spec.tier == "gold" %}
      ---
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: app}
      {% endif %}
  - name: exposed
    when: facade.spec.exposed
    template: '{apiVersion: v1, kind: Service, metadata: {name: app}}'
  - name: hidden
    when: "!facade.spec.exposed"
    template: '{apiVersion: v1, kind: Service, metadata: {name: app}}'
  - name: secret
    type: cel
    when: has(facade.spec.password)
    template: |
      resources:
      - name: secret
        definition: {apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {p: "${facade.spec.password}"}}
---
{apiVersion: facade.compositions.google.com/v1, kind: App, metadata: {name: small}, spec: {}}
