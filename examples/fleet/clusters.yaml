# 24 clusters in three clouds, a data centre and two edge sites. Edit a label or add a taint, and watch what moves.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-us-east-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: us-east
    zone: us-east-a
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.4}
  capacity: {cpu: 96, memory: 384Gi}
  allocatable: {cpu: 90, memory: 360Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-us-east-2
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: us-east
    zone: us-east-b
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.4}
  capacity: {cpu: 64, memory: 256Gi}
  allocatable: {cpu: 60, memory: 240Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-us-east-3
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: us-east
    zone: us-east-c
    environment: staging
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.34.1}
  capacity: {cpu: 32, memory: 128Gi}
  allocatable: {cpu: 30, memory: 120Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-us-east-gpu
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: us-east
    zone: us-east-a
    environment: prod
    accelerator: h100
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.4}
  capacity: {cpu: 192, memory: 768Gi, nvidia.com/gpu: 16}
  allocatable: {cpu: 180, memory: 720Gi, nvidia.com/gpu: 16}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-us-west-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: us-west
    zone: us-west-a
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.32.8}
  capacity: {cpu: 64, memory: 256Gi}
  allocatable: {cpu: 60, memory: 240Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-us-west-2
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: us-west
    zone: us-west-b
    environment: prod
    ring: canary
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.4}
  capacity: {cpu: 48, memory: 192Gi}
  allocatable: {cpu: 45, memory: 180Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-eu-west-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: eu-west
    zone: eu-west-a
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.4}
  capacity: {cpu: 96, memory: 384Gi}
  allocatable: {cpu: 90, memory: 360Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: aws-eu-west-2
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: aws
    region: eu-west
    zone: eu-west-b
    environment: staging
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.34.1}
  capacity: {cpu: 32, memory: 128Gi}
  allocatable: {cpu: 30, memory: 120Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: azure-eu-west-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: azure
    region: eu-west
    zone: eu-west-b
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.32.8}
  capacity: {cpu: 64, memory: 256Gi}
  allocatable: {cpu: 60, memory: 240Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: azure-eu-west-2
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: azure
    region: eu-west
    zone: eu-west-c
    environment: prod
    ring: canary
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.2}
  capacity: {cpu: 48, memory: 192Gi}
  allocatable: {cpu: 45, memory: 180Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: azure-eu-north-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: azure
    region: eu-north
    zone: eu-north-a
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.2}
  capacity: {cpu: 64, memory: 256Gi}
  allocatable: {cpu: 60, memory: 240Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: azure-eu-north-gpu
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: azure
    region: eu-north
    zone: eu-north-b
    environment: prod
    accelerator: l4
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.2}
  capacity: {cpu: 128, memory: 512Gi, nvidia.com/gpu: 8}
  allocatable: {cpu: 120, memory: 480Gi, nvidia.com/gpu: 8}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: azure-ap-east-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: azure
    region: ap-east
    zone: ap-east-a
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.31.9}
  capacity: {cpu: 32, memory: 128Gi}
  allocatable: {cpu: 30, memory: 120Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: ap}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: azure-ap-east-2
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: azure
    region: ap-east
    zone: ap-east-b
    environment: dev
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.34.1}
  capacity: {cpu: 16, memory: 64Gi}
  allocatable: {cpu: 15, memory: 60Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: ap}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: gcp-us-west-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: gcp
    region: us-west
    zone: us-west-c
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.34.1}
  capacity: {cpu: 64, memory: 256Gi}
  allocatable: {cpu: 60, memory: 240Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: gcp-us-west-gpu
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: gcp
    region: us-west
    zone: us-west-a
    environment: prod
    accelerator: l4
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.34.1}
  capacity: {cpu: 96, memory: 384Gi, nvidia.com/gpu: 8}
  allocatable: {cpu: 90, memory: 360Gi, nvidia.com/gpu: 8}
  clusterClaims:
    - {name: jurisdiction.example.com, value: us}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: gcp-eu-north-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: gcp
    region: eu-north
    zone: eu-north-c
    environment: staging
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.34.1}
  capacity: {cpu: 32, memory: 128Gi}
  allocatable: {cpu: 30, memory: 120Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: gcp-ap-east-1
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: gcp
    region: ap-east
    zone: ap-east-c
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.33.5}
  capacity: {cpu: 48, memory: 192Gi}
  allocatable: {cpu: 45, memory: 180Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: ap}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: gcp-ap-east-2
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: gcp
    region: ap-east
    zone: ap-east-a
    environment: dev
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.34.1}
  capacity: {cpu: 16, memory: 64Gi}
  allocatable: {cpu: 15, memory: 60Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: ap}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: dc-frankfurt-1
  labels:
    cluster.open-cluster-management.io/clusterset: on-prem
    cloud: on-prem
    region: eu-central
    zone: eu-central-a
    environment: prod
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.32.8}
  capacity: {cpu: 256, memory: 1024Gi}
  allocatable: {cpu: 240, memory: 960Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: dc-frankfurt-2
  labels:
    cluster.open-cluster-management.io/clusterset: on-prem
    cloud: on-prem
    region: eu-central
    zone: eu-central-b
    environment: prod
spec:
  hubAcceptsClient: true
  taints:
    - {key: maintenance, value: upgrade, effect: NoSelect}
status:
  version: {kubernetes: v1.31.9}
  capacity: {cpu: 128, memory: 512Gi}
  allocatable: {cpu: 120, memory: 480Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: dc-frankfurt-gpu
  labels:
    cluster.open-cluster-management.io/clusterset: on-prem
    cloud: on-prem
    region: eu-central
    zone: eu-central-a
    environment: prod
    accelerator: h100
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.32.8}
  capacity: {cpu: 128, memory: 512Gi, nvidia.com/gpu: 32}
  allocatable: {cpu: 120, memory: 480Gi, nvidia.com/gpu: 32}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: edge-lisbon
  labels:
    cluster.open-cluster-management.io/clusterset: on-prem
    cloud: on-prem
    region: eu-south
    zone: eu-south-a
    environment: prod
    form: edge
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.31.9}
  capacity: {cpu: 8, memory: 32Gi}
  allocatable: {cpu: 7, memory: 30Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: edge-oslo
  labels:
    cluster.open-cluster-management.io/clusterset: on-prem
    cloud: on-prem
    region: eu-north
    zone: eu-north-d
    environment: prod
    form: edge
spec:
  hubAcceptsClient: true
status:
  version: {kubernetes: v1.32.8}
  capacity: {cpu: 8, memory: 32Gi}
  allocatable: {cpu: 7, memory: 30Gi}
  clusterClaims:
    - {name: jurisdiction.example.com, value: eu}
