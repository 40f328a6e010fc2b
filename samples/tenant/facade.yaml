apiVersion: facade.compositions.google.com/v1
kind: Tenant
metadata:
  name: payments
spec:
  cpu: 8
  memoryGi: 16
  members:
  - {name: lead@example.com, role: admin}
  - {name: auditor@example.com}
