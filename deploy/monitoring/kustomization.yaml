# For clusters with the Prometheus Operator. Grafana's sidecar finds the dashboard by its label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: placement-hub
resources:
  - alerts.yaml
  - scrape.yaml
configMapGenerator:
  - name: placement-hub-dashboard
    files:
      - placement-hub.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
