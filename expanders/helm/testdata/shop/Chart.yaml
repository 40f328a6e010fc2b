apiVersion: v2
name: shop
version: 1.2.3
appVersion: "4.5"
kubeVersion: ">=1.20.0-0"
dependencies:
- {name: base, version: 1.x}
- name: cache
  version: 2.x
  alias: sessions
  condition: sessions.enabled
  import-values: [{child: service, parent: sessionStore}]
- {name: cache, version: 2.x, alias: pages, condition: pages.enabled}
- {name: metrics, version: 1.x, tags: [monitoring], import-values: [scrape]}
