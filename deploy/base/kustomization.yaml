# placement-hub.yaml is the output of `placement-hub render`. docs/install.md says what else it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - placement-hub.yaml
