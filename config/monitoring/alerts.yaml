apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: segue
  namespace: composition-system
spec:
  groups:
  - name: segue
    rules:
    - alert: SegueDown
      expr: absent(up{job="segue-metrics"} == 1)
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No Pod of Segue answers.
        description: Children keep running, but no facade is applied, repaired or deleted. See the Pods in composition-system.
    # A shard whose Pods are all gone has no series, so this looks back a day for leases.
    - alert: SegueNoLeader
      expr: |-
        group by (name) (last_over_time(leader_election_master_status{job="segue-metrics"}[1d]))
        unless on (name) leader_election_master_status{job="segue-metrics"} == 1
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: Nobody holds the lease {{ $labels.name }}.
        description: The facades of that shard are not served. If the shard was removed on purpose, this ends within a day.
    - alert: SegueCompositionNotReady
      expr: max by (composition) (segue_composition_ready) == 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The Composition {{ $labels.composition }} is not Ready.
        description: Its facades stay on the last good revision. Run kubectl describe composition {{ $labels.composition }}.
    - alert: SegueFacadesFailed
      expr: max by (composition) (segue_facades{state="failed"}) > 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: Facades of {{ $labels.composition }} have failed.
        description: Run segue status -A to see which, and why.
    - alert: SegueDeletionBlocked
      expr: max by (composition) (segue_facades{state="deleting"}) > 0
      for: 1h
      labels:
        severity: warning
      annotations:
        summary: Facades of {{ $labels.composition }} have been in deletion for an hour.
        description: Run segue status -A to see the child that each waits for.
    - alert: SegueRolloutStopped
      expr: max by (composition, phase) (segue_rollout_phase{phase=~"Halted|RolledBack"}) == 1
      for: 1m
      labels:
        severity: warning
      annotations:
        summary: The rollout of {{ $labels.composition }} is {{ $labels.phase }}.
        description: Run segue rollout status {{ $labels.composition }} to see the facades that failed.
    - alert: SegueRepeatedRepairs
      expr: sum by (composition) (increase(segue_repairs_total[10m])) > 5
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: Something keeps changing the children of {{ $labels.composition }}.
        description: Find the other writer in the children's managedFields. Stop it, or leave it the field with ignore-fields.
    - alert: SegueBacklog
      expr: max by (pod, name) (sum without (priority) (workqueue_depth{job="segue-metrics"})) > 100
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: The queue {{ $labels.name }} of {{ $labels.pod }} does not drain.
        description: Check the Pod's CPU and the API server's latency, or add a shard.
