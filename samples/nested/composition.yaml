# One Composition builds on another: a Shop has a Cache, and learns its address.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: cache
spec:
  description: Cache is a Valkey server that keeps nothing on disk.
  schema:
    kind: Cache
    spec:
      megabytes: integer | default=64 minimum=16 description="How much it may hold."
    status:
      address: string
  expanders:
  - name: server
    strict: true
    template: |
      {% set name = facade.metadata.name ~ "-cache" %}
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{ name }}
      spec:
        selector:
          matchLabels: {app: {{ name | quote }}}
        template:
          metadata:
            labels: {app: {{ name | quote }}}
          spec:
            containers:
            - name: valkey
              image: valkey/valkey:8-alpine
              args: [--maxmemory, {{ facade.spec.megabytes }}mb, --save, ""]
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ name }}
      spec:
        selector: {app: {{ name | quote }}}
        ports:
        - port: 6379
  outputs:
    address: ${facade.metadata.name}-cache.${facade.metadata.namespace}.svc:6379
---
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: shop
spec:
  description: Shop is a web server with a Cache of its own.
  schema:
    kind: Shop
    spec:
      image: string | default="nginx:1.27-alpine" description="The image of the server."
      busy: boolean | default=false description="Whether it needs a large cache."
  expanders:
  # The stage is healthy when the Cache is Ready.
  - name: cache
    type: cel
    template: |
      resources:
      - name: cache
        definition:
          apiVersion: facade.compositions.google.com/v1
          kind: Cache
          metadata:
            name: ${facade.metadata.name}
          spec:
            megabytes: "${facade.spec.busy ? 512 : 64}"

  - name: server
    type: cel
    template: |
      resources:
      - name: deployment
        definition:
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: ${facade.metadata.name}
          spec:
            selector:
              matchLabels:
                app: ${facade.metadata.name}
            template:
              metadata:
                labels:
                  app: ${facade.metadata.name}
              spec:
                containers:
                - name: server
                  image: ${facade.spec.image}
                  env:
                  - name: CACHE_ADDRESS
                    value: ${stages.cache[0].status.address}
