global: {region: south}
tags: {monitoring: true}
replicas: 3
labels: {legacy: null, team: books}
sessions: {enabled: false}
pages: {enabled: true, service: {protocol: UDP}}
