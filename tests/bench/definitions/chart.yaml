# A chart of six components and 31 objects. Each Deployment has a Pod, so it reports as it starts.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: app
spec:
  schema:
    group: bench.example.com
    apiVersion: v1alpha1
    kind: App
    spec:
      image: string | required=true
  expanders:
  - name: chart
    type: helm
    template: |
      values:
        image: ${facade.spec.image}
        release: RELEASE
      chart: {apiVersion: v2, name: shop, version: 1.0.0, appVersion: "2.4"}
      defaultValues:
        components: [api, web, worker, cache, search, mail]
        resources:
          requests: {cpu: 10m, memory: 16Mi}
          limits: {memory: 256Mi}
        securityContext:
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
      templates:
      - name: _helpers.tpl
        template: |
          {{- define "shop.name" }}{{ printf "%s-%s" .root.Release.Name .component | trunc 63 | trimSuffix "-" }}{{ end }}
          {{- define "shop.labels" -}}
          app: {{ include "shop.name" . }}
          app.kubernetes.io/name: {{ .root.Chart.Name }}
          app.kubernetes.io/instance: {{ .root.Release.Name }}
          app.kubernetes.io/component: {{ .component }}
          app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
          {{- end }}
          {{- define "shop.metadata" -}}
          name: {{ include "shop.name" . }}
          labels: {{- include "shop.labels" . | nindent 2 }}
          annotations:
            bench.example.com/settings: {{ include "shop.name" . }}
          {{- end }}
      - name: components.yaml
        template: |
          {{- range $component := .Values.components }}
          {{- $this := dict "root" $ "component" $component }}
          {{- $name := include "shop.name" $this }}
          ---
          apiVersion: v1
          kind: ServiceAccount
          metadata: {{- include "shop.metadata" $this | nindent 2 }}
          automountServiceAccountToken: false
          ---
          apiVersion: v1
          kind: ConfigMap
          metadata: {{- include "shop.metadata" $this | nindent 2 }}
          data:
            level: info
          ---
          apiVersion: v1
          kind: Secret
          metadata: {{- include "shop.metadata" $this | nindent 2 }}
          data:
            token: {{ printf "token-of-%s" $name | b64enc }}
          ---
          apiVersion: v1
          kind: Service
          metadata: {{- include "shop.metadata" $this | nindent 2 }}
          spec:
            selector:
              app: {{ $name }}
            ports:
            - {name: http, port: 80, targetPort: http}
          ---
          apiVersion: apps/v1
          kind: Deployment
          metadata: {{- include "shop.metadata" $this | nindent 2 }}
          spec:
            replicas: 1
            selector:
              matchLabels:
                app: {{ $name }}
            template:
              metadata:
                labels: {{- include "shop.labels" $this | nindent 8 }}
              spec:
                serviceAccountName: {{ $name }}
                containers:
                - name: server
                  image: {{ $.Values.image | quote }}
                  ports:
                  - {name: http, containerPort: 8080}
                  envFrom:
                  - configMapRef: {name: {{ $name }}}
                  - secretRef: {name: {{ $name }}}
                  readinessProbe:
                    httpGet: {path: /ready, port: http}
                  livenessProbe:
                    httpGet: {path: /live, port: http}
                  resources: {{- toYaml $.Values.resources | nindent 10 }}
                  securityContext: {{- toYaml $.Values.securityContext | nindent 10 }}
          {{- end }}
      - name: endpoint.yaml
        template: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: {{ .Release.Name }}-endpoint
            labels:
              bench.example.com/endpoint: "true"
          data:
            release: {{ .Values.release }}
