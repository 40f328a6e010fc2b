---
# Ensemble default/ledger, stage peers
apiVersion: v1
data:
  peers: ledger-0.ledger.default.svc:7000,ledger-1.ledger.default.svc:7000,ledger-2.ledger.default.svc:7000
  quorum: "2"
kind: ConfigMap
metadata:
  name: ledger-peers
  namespace: default
---
# Ensemble default/ledger, stage service
apiVersion: v1
kind: Service
metadata:
  name: ledger
  namespace: default
spec:
  clusterIP: None
  ports:
  - name: peer
    port: 7000
  selector:
    app: ledger
