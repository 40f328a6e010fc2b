global: {zone: a}
service: {port: 6379, protocol: TCP}
