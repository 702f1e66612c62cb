# Everywhere, and it stays through maintenance and outages.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: monitoring
  namespace: platform
spec:
  tolerations:
    - {key: maintenance, operator: Exists}
    - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
    - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
# A rollout: the canaries first, then the rest of production in waves.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: ingress
  namespace: platform
spec:
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {environment: prod}
  decisionStrategy:
    groupStrategy:
      clustersPerDecisionGroup: 34%
      decisionGroups:
        - groupName: canary
          groupClusterSelector:
            labelSelector:
              matchLabels: {ring: canary}
---
# CEL: only where Kubernetes is 1.33 or later.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: service-mesh
  namespace: platform
spec:
  predicates:
    - requiredClusterSelector:
        celSelector:
          celExpressions:
            - semver(managedCluster.status.version.kubernetes, true).compareTo(semver("1.33.0")) >= 0
---
# Five clusters, spread over regions and then over clouds.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: storefront
  namespace: shop
spec:
  clusterSets: [public-cloud]
  numberOfClusters: 5
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {environment: prod}
  spreadPolicy:
    spreadConstraints:
      - {topologyKey: region, topologyKeyType: Label, whenUnsatisfiable: DoNotSchedule}
      - {topologyKey: cloud, topologyKeyType: Label}
---
# The three with the most CPU to spare, of those that claim to be in the EU.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: checkout
  namespace: shop
spec:
  numberOfClusters: 3
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {environment: prod}
        claimSelector:
          matchExpressions: [{key: jurisdiction.example.com, operator: In, values: [eu]}]
  prioritizerPolicy:
    configurations:
      - weight: 2
        scoreCoordinate:
          type: AddOn
          addOn: {resourceName: usage, scoreName: cpuAvailable}
---
# Fallback: the data centre if it can, and a nearby cloud region for the rest.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: search
  namespace: shop
  annotations:
    placement-hub/fallback: ordered
spec:
  numberOfClusters: 3
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {region: eu-central}
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {region: eu-west, environment: prod}
---
# The two cheapest GPU clusters, the cheaper first.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: inference
  namespace: ml
spec:
  numberOfClusters: 2
  sortBy: Score
  prioritizerPolicy:
    mode: Exact
    configurations:
      - scoreCoordinate:
          type: AddOn
          addOn: {resourceName: usage, scoreName: cheapness}
---
# Falls short: it wants three, and only two clusters have this accelerator.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: training
  namespace: ml
  annotations:
    placement-hub/requests: nvidia.com/gpu=8,cpu=64
spec:
  numberOfClusters: 3
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {accelerator: h100}
