global: {region: north}
tags: {monitoring: false}
replicas: 1
ratio: 0.5
bytes: 2000000
greeting: "Welcome to {{ .Release.Name }}"
labels: {tier: front, legacy: "yes"}
sessions: {enabled: true, service: {port: 7000}}
pages: {enabled: false}
