# A small API in front of a Helm chart. The chart knows nothing of Segue: `values`
# translates the facade for it. To use a published chart, replace `chart`,
# `defaultValues`, `templates` and `files` with:
#
#   source: {url: oci://registry.example.com/charts/site, version: 1.0.0}
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: site
spec:
  description: Site is a web page, with an optional cache beside it.
  schema:
    kind: Site
    spec:
      title: string | required=true description="The heading of the page."
      size: string | default=small enum="small,large" description="How much traffic to expect."
      cache: boolean | default=false description="Whether to run a cache."
  expanders:
  - name: chart
    type: helm
    template: |
      releaseName: ${facade.metadata.name}-site
      values:
        title: ${facade.spec.title}
        replicaCount: "${facade.spec.size == 'large' ? 3 : 1}"
        cache:
          enabled: ${facade.spec.cache}

      chart:
        apiVersion: v2
        name: site
        version: 1.0.0
        dependencies:
        - {name: cache, version: 1.x, condition: cache.enabled}
      defaultValues:
        title: Welcome
        replicaCount: 1
        image: nginx:1.27-alpine
        cache: {enabled: false}
      templates:
      - name: _page.tpl
        template: |
          {{- define "site.page" -}}
          <h1>{{ html .Values.title }}</h1>
          {{- end }}
      - name: server.yaml
        template: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: {{ .Release.Name }}
          data:
            index.html: {{ include "site.page" . | quote }}
          ---
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: {{ .Release.Name }}
          spec:
            replicas: {{ .Values.replicaCount }}
            selector:
              matchLabels: {app: {{ .Release.Name }}}
            template:
              metadata:
                labels: {app: {{ .Release.Name }}}
              spec:
                containers:
                - name: server
                  image: {{ .Values.image }}
                  volumeMounts:
                  - {name: page, mountPath: /usr/share/nginx/html}
                volumes:
                - name: page
                  configMap: {name: {{ .Release.Name }}}
          ---
          apiVersion: v1
          kind: Service
          metadata:
            name: {{ .Release.Name }}
          spec:
            selector: {app: {{ .Release.Name }}}
            ports:
            - port: 80
      files:
      - name: charts/cache/Chart.yaml
        content: {apiVersion: v2, name: cache, version: 1.0.0}
      - name: charts/cache/values.yaml
        content: {image: "memcached:1.6-alpine"}
      - name: charts/cache/templates/cache.yaml
        template: |
          {{- $name := printf "%s-cache" .Release.Name }}
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: {{ $name }}
          spec:
            selector:
              matchLabels: {app: {{ $name }}}
            template:
              metadata:
                labels: {app: {{ $name }}}
              spec:
                containers:
                - name: cache
                  image: {{ .Values.image }}
          ---
          apiVersion: v1
          kind: Service
          metadata:
            name: {{ $name }}
          spec:
            selector: {app: {{ $name }}}
            ports:
            - port: 11211
  outputs:
    url: http://${facade.metadata.name}-site.${facade.metadata.namespace}.svc
