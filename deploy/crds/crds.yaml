apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusters.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: ManagedCluster
    listKind: ManagedClusterList
    plural: managedclusters
    shortNames:
    - mcl
    - mcls
    singular: managedcluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.hubAcceptsClient
      name: Hub Accepted
      type: boolean
    - jsonPath: .spec.managedClusterClientConfigs[*].url
      name: Managed Cluster URLs
      type: string
    - jsonPath: .status.conditions[?(@.type=="ManagedClusterJoined")].status
      name: Joined
      type: string
    - jsonPath: .status.conditions[?(@.type=="ManagedClusterConditionAvailable")].status
      name: Available
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A cluster that has registered with the hub.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              hubAcceptsClient:
                description: Whether the hub lets the cluster's agent in.
                type: boolean
              leaseDurationSeconds:
                default: 60
                description: How often the agent renews its Lease.
                format: int32
                type: integer
              managedClusterClientConfigs:
                items:
                  description: How to reach the cluster's API server.
                  properties:
                    caBundle:
                      format: byte
                      type: string
                    url:
                      type: string
                  required:
                  - url
                  type: object
                type: array
              taints:
                description: Each keeps away the Placements that do not tolerate it.
                items:
                  properties:
                    effect:
                      enum:
                      - NoSelect
                      - PreferNoSelect
                      - NoSelectIfNew
                      type: string
                    key:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                    timeAdded:
                      description: What `tolerationSeconds` counts from.
                      format: date-time
                      nullable: true
                      type: string
                    value:
                      maxLength: 1024
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                type: array
            type: object
          status:
            properties:
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: What all schedulable nodes offer to pods, in total.
                type: object
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                type: object
              clusterClaims:
                description: What the cluster says about itself.
                items:
                  properties:
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    value:
                      maxLength: 1024
                      minLength: 1
                      type: string
                  type: object
                type: array
              conditions:
                description: At most one of each type.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              managedNamespaces:
                items:
                  description: A namespace that a set keeps on each of its members.
                  properties:
                    clusterSet:
                      type: string
                    conditions:
                      description: At most one of each type.
                      items:
                        properties:
                          lastTransitionTime:
                            format: date-time
                            type: string
                          message:
                            maxLength: 32768
                            type: string
                          observedGeneration:
                            format: int64
                            minimum: 0.0
                            type: integer
                          reason:
                            maxLength: 1024
                            minLength: 1
                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                            type: string
                          status:
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            maxLength: 316
                            pattern: >-
                              ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            type: string
                        required:
                        - lastTransitionTime
                        - message
                        - reason
                        - status
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - clusterSet
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - clusterSet
                - name
                x-kubernetes-list-type: map
              version:
                properties:
                  kubernetes:
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclustersets.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: ManagedClusterSet
    listKind: ManagedClusterSetList
    plural: managedclustersets
    shortNames:
    - mclset
    - mclsets
    singular: managedclusterset
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ClusterSetEmpty")].status
      name: Empty
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A named group of clusters.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default:
              clusterSelector:
                selectorType: ExclusiveClusterSetLabel
            properties:
              clusterSelector:
                default:
                  selectorType: ExclusiveClusterSetLabel
                description: Which clusters are members.
                properties:
                  labelSelector:
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  selectorType:
                    default: ExclusiveClusterSetLabel
                    description: >-
                      Members carry the `clusterset` label with the name of the set, or match
                      `labelSelector`.
                    enum:
                    - ExclusiveClusterSetLabel
                    - LabelSelector
                    type: string
                required:
                - selectorType
                type: object
              managedNamespaces:
                items:
                  description: A namespace that a set keeps on each of its members.
                  properties:
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclustersetbindings.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: ManagedClusterSetBinding
    listKind: ManagedClusterSetBindingList
    plural: managedclustersetbindings
    shortNames:
    - mclsetbinding
    - mclsetbindings
    singular: managedclustersetbinding
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: Lets the Placements of its namespace select from the set that has its name.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              clusterSet:
                description: The same as the binding's name.
                minLength: 1
                type: string
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonplacementscores.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: AddOnPlacementScore
    listKind: AddOnPlacementScoreList
    plural: addonplacementscores
    singular: addonplacementscore
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The scores that an add-on gives the cluster after which the namespace is named.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            properties:
              conditions:
                description: At most one of each type.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              scores:
                items:
                  properties:
                    name:
                      type: string
                    value:
                      format: int32
                      maximum: 100.0
                      minimum: -100.0
                      type: integer
                  required:
                  - name
                  - value
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              validUntil:
                description: After this time, the scores count as 0.
                format: date-time
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placements.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: Placement
    listKind: PlacementList
    plural: placements
    singular: placement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].status
      name: Succeeded
      type: string
    - jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].reason
      name: Reason
      type: string
    - jsonPath: .status.numberOfSelectedClusters
      name: SelectedClusters
      type: integer
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          Asks for clusters. The answer is in the PlacementDecisions that are labelled
          with its name.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              clusterSets:
                description: The sets to choose from. If empty, every set that is bound to the namespace.
                items:
                  type: string
                type: array
              decisionStrategy:
                description: How the selection is cut into rollout groups.
                properties:
                  groupStrategy:
                    properties:
                      clustersPerDecisionGroup:
                        anyOf:
                        - type: integer
                        - type: string
                        default: 100%
                        description: "The largest size of a group: a count, or a share of the selection. `100%` if absent."
                        pattern: ^((100|[1-9][0-9]{0,1})%|[1-9][0-9]*)$
                        x-kubernetes-int-or-string: true
                      decisionGroups:
                        items:
                          properties:
                            groupClusterSelector:
                              properties:
                                claimSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist.
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            description: In, NotIn, Exists or DoesNotExist.
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                              type: object
                            groupName:
                              pattern: ^[a-zA-Z0-9][-A-Za-z0-9_.]{0,61}[a-zA-Z0-9]$
                              type: string
                          required:
                          - groupName
                          - groupClusterSelector
                          type: object
                        type: array
                    type: object
                type: object
              numberOfClusters:
                description: How many clusters to select. If absent, all that pass.
                format: int32
                type: integer
              predicates:
                description: A cluster passes if it meets any one of these, or if there are none.
                items:
                  properties:
                    requiredClusterSelector:
                      description: A cluster must meet every part of this.
                      properties:
                        celSelector:
                          properties:
                            celExpressions:
                              description: Each sees `managedCluster`, and must be true.
                              items:
                                type: string
                              type: array
                          type: object
                        claimSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                          type: object
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                  type: object
                type: array
              prioritizerPolicy:
                description: How the clusters that pass are ranked.
                properties:
                  configurations:
                    items:
                      properties:
                        scoreCoordinate:
                          properties:
                            addOn:
                              properties:
                                resourceName:
                                  type: string
                                scoreName:
                                  type: string
                              required:
                              - resourceName
                              - scoreName
                              type: object
                            builtIn:
                              type: string
                            type:
                              default: BuiltIn
                              enum:
                              - BuiltIn
                              - AddOn
                              type: string
                          required:
                          - type
                          type: object
                        weight:
                          default: 1
                          description: 1 if absent. 0 turns the prioritizer off.
                          format: int32
                          maximum: 10.0
                          minimum: -10.0
                          type: integer
                      required:
                      - scoreCoordinate
                      type: object
                    type: array
                  mode:
                    default: Additive
                    description: "`Additive`, if absent, starts from Balance and Steady; `Exact` starts from nothing."
                    type: string
                type: object
              scoreRateLimit:
                default: 1m
                description: The least time between writes that change only scores or order. `1m` if absent.
                pattern: ^[0-9]+[hms]$
                type: string
              sortBy:
                default: ClusterName
                description: The order of the clusters in each group.
                enum:
                - ClusterName
                - Score
                type: string
              spreadPolicy:
                description: How the selection is spread over regions, zones and the like.
                properties:
                  spreadConstraints:
                    description: From the widest level to the narrowest.
                    items:
                      properties:
                        maxSkew:
                          default: 1
                          description: How far a domain may be ahead of its emptiest sibling. 1 if absent.
                          format: int32
                          minimum: 1.0
                          type: integer
                        topologyKey:
                          maxLength: 316
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                          type: string
                        topologyKeyType:
                          enum:
                          - Label
                          - Claim
                          type: string
                        whenUnsatisfiable:
                          default: ScheduleAnyway
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                      required:
                      - topologyKey
                      - topologyKeyType
                      type: object
                    maxItems: 8
                    type: array
                type: object
              tolerations:
                description: The taints that do not rule a cluster out.
                items:
                  properties:
                    effect:
                      enum:
                      - NoSelect
                      - PreferNoSelect
                      - NoSelectIfNew
                      type: string
                    key:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                    operator:
                      default: Equal
                      description: "`Exists`, or `Equal` if empty."
                      type: string
                    tolerationSeconds:
                      description: How long after the taint's `timeAdded` the toleration ends.
                      format: int64
                      type: integer
                    value:
                      maxLength: 1024
                      type: string
                  type: object
                type: array
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              decisionGroups:
                items:
                  properties:
                    clusterCount:
                      default: 0
                      format: int32
                      type: integer
                    decisionGroupIndex:
                      format: int32
                      type: integer
                    decisionGroupName:
                      type: string
                    decisions:
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              lastScoreUpdateTime:
                format: date-time
                type: string
              numberOfSelectedClusters:
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementdecisions.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: PlacementDecision
    listKind: PlacementDecisionList
    plural: placementdecisions
    singular: placementdecision
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: Up to 100 of the clusters that a Placement has selected.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            properties:
              decisions:
                items:
                  description: One selected cluster.
                  properties:
                    clusterName:
                      type: string
                    reason:
                      description: Why the cluster was added.
                      type: string
                    score:
                      description: "Written only under `sortBy: Score`."
                      format: int64
                      type: integer
                  required:
                  - clusterName
                  - reason
                  type: object
                type: array
            required:
            - decisions
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
