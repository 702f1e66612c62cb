apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: placement-hub
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: placement-hub
  podMetricsEndpoints:
    - port: http
