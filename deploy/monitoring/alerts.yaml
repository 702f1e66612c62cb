apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: placement-hub
spec:
  groups:
    - name: placement-hub
      rules:
        - alert: PlacementHubNoLeader
          expr: max(placement_hub_leader) == 0 or absent(placement_hub_leader)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "No replica leads, so nothing is recorded, and an active hub schedules nothing. Run `placement-hub status`."
        - alert: PlacementHubSourceDown
          expr: min by (kind) (placement_hub_source_up) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "A replica cannot watch {{ $labels.kind }}s. Its log has the cause."
        - alert: PlacementHubFleetOutage
          expr: max(placement_hub_fleet_outage) == 1
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "Most clusters look unhealthy, and the eviction brake holds them. Check the hub's own network first."
        - alert: PlacementHubEvictionsHeld
          expr: max(placement_hub_evictions_held) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The eviction brake keeps {{ $value }} unhealthy clusters selected. `placement-hub status` names the Placements."
        - alert: PlacementHubWritesFailing
          expr: sum(rate(placement_hub_writes_total{result="failed"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The API server refuses or drops the hub's writes. The leader's log has the cause."
        - alert: PlacementHubBacklog
          expr: min_over_time(placement_hub_placements_queued[5m]) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Placements have been waiting for a write for ten minutes."
        - alert: PlacementHubPlacementsMisconfigured
          expr: max(placement_hub_placements_misconfigured) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} Placements hold still because of a mistake. Their condition PlacementMisconfigured names it."
        - alert: PlacementHubHistoryDatabaseDown
          expr: placement_hub_history_database_up == 0 and placement_hub_leader == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The leader cannot reach the history's database. Changes wait in its spool, so do not delete its pod."
        - alert: PlacementHubHistoryLagging
          expr: max(placement_hub_history_lag_seconds) > 300
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The history is {{ $value | humanizeDuration }} behind."
        - alert: PlacementHubHistoryGap
          expr: sum(increase(placement_hub_history_gaps_total[1h])) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "Some changes were not recorded. `placement-hub history` shows the interval."
