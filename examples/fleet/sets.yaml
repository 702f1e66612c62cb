# Sets group the clusters. A binding lets one tenant, which is a namespace, use one set.
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSet
metadata: {name: global}
spec:
  clusterSelector:
    selectorType: LabelSelector
    labelSelector: {}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSet
metadata: {name: public-cloud}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSet
metadata: {name: on-prem}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSet
metadata: {name: gpu}
spec:
  clusterSelector:
    selectorType: LabelSelector
    labelSelector:
      matchExpressions: [{key: accelerator, operator: Exists}]
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: global, namespace: platform}
spec: {clusterSet: global}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: public-cloud, namespace: shop}
spec: {clusterSet: public-cloud}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: on-prem, namespace: shop}
spec: {clusterSet: on-prem}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: gpu, namespace: ml}
spec: {clusterSet: gpu}
