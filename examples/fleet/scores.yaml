# What an add-on reports of each cluster, from -100 to 100. The namespace is the name of the cluster.
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-us-east-1}
status:
  scores: [{name: cpuAvailable, value: -45}, {name: cheapness, value: -60}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-us-east-2}
status:
  scores: [{name: cpuAvailable, value: 22}, {name: cheapness, value: -19}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-us-east-3}
status:
  scores: [{name: cpuAvailable, value: 89}, {name: cheapness, value: 22}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-us-east-gpu}
status:
  scores: [{name: cpuAvailable, value: -25}, {name: cheapness, value: -58}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-us-west-1}
status:
  scores: [{name: cpuAvailable, value: 42}, {name: cheapness, value: -17}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-us-west-2}
status:
  scores: [{name: cpuAvailable, value: -72}, {name: cheapness, value: 24}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-eu-west-1}
status:
  scores: [{name: cpuAvailable, value: -5}, {name: cheapness, value: -56}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: aws-eu-west-2}
status:
  scores: [{name: cpuAvailable, value: 62}, {name: cheapness, value: -15}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: azure-eu-west-1}
status:
  scores: [{name: cpuAvailable, value: -52}, {name: cheapness, value: 26}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: azure-eu-west-2}
status:
  scores: [{name: cpuAvailable, value: 15}, {name: cheapness, value: -54}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: azure-eu-north-1}
status:
  scores: [{name: cpuAvailable, value: 82}, {name: cheapness, value: -13}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: azure-eu-north-gpu}
status:
  scores: [{name: cpuAvailable, value: -32}, {name: cheapness, value: 28}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: azure-ap-east-1}
status:
  scores: [{name: cpuAvailable, value: 35}, {name: cheapness, value: -52}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: azure-ap-east-2}
status:
  scores: [{name: cpuAvailable, value: -79}, {name: cheapness, value: -11}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: gcp-us-west-1}
status:
  scores: [{name: cpuAvailable, value: -12}, {name: cheapness, value: 30}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: gcp-us-west-gpu}
status:
  scores: [{name: cpuAvailable, value: 55}, {name: cheapness, value: -50}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: gcp-eu-north-1}
status:
  scores: [{name: cpuAvailable, value: -59}, {name: cheapness, value: -9}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: gcp-ap-east-1}
status:
  scores: [{name: cpuAvailable, value: 8}, {name: cheapness, value: 32}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: gcp-ap-east-2}
status:
  scores: [{name: cpuAvailable, value: 75}, {name: cheapness, value: -48}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: dc-frankfurt-1}
status:
  scores: [{name: cpuAvailable, value: -39}, {name: cheapness, value: 60}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: dc-frankfurt-2}
status:
  scores: [{name: cpuAvailable, value: 28}, {name: cheapness, value: 50}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: dc-frankfurt-gpu}
status:
  scores: [{name: cpuAvailable, value: 95}, {name: cheapness, value: 70}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: edge-lisbon}
status:
  scores: [{name: cpuAvailable, value: -19}, {name: cheapness, value: 60}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {name: usage, namespace: edge-oslo}
status:
  scores: [{name: cpuAvailable, value: 48}, {name: cheapness, value: 50}]
