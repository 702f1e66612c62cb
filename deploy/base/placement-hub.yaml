apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
    pod-security.kubernetes.io/enforce: restricted
  name: placement-hub
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
  namespace: placement-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
rules:
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - managedclusters
  - managedclustersets
  - managedclustersetbindings
  - addonplacementscores
  - placements
  - placementdecisions
  verbs:
  - list
  - watch
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - placementdecisions
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - placementdecisions/status
  verbs:
  - patch
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - placements/status
  verbs:
  - patch
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - placements/finalizers
  verbs:
  - update
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - addonplacementscores
  verbs:
  - create
- apiGroups:
  - cluster.open-cluster-management.io
  resourceNames:
  - placement-hub-capacity
  resources:
  - addonplacementscores
  - addonplacementscores/status
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: placement-hub
subjects:
- kind: ServiceAccount
  name: placement-hub
  namespace: placement-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-election
  namespace: open-cluster-management-hub
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - placement-hub
  - placement-lock
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-election
  namespace: open-cluster-management-hub
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: placement-hub-election
subjects:
- kind: ServiceAccount
  name: placement-hub
  namespace: placement-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-client-ca
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: placement-hub
  namespace: placement-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-client
  namespace: placement-hub
rules:
- apiGroups:
  - ""
  resourceNames:
  - placement-hub-ca
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - placement-hub
  resources:
  - services
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods/portforward
  verbs:
  - get
  - create
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-history
  namespace: placement-hub
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 10Gi
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-database
  namespace: placement-hub
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: placement-hub
    ports:
    - port: 5432
  podSelector:
    matchLabels:
      app.kubernetes.io/name: placement-hub-database
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-database
  namespace: placement-hub
spec:
  ports:
  - name: postgres
    port: 5432
  selector:
    app.kubernetes.io/name: placement-hub-database
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub-database
  namespace: placement-hub
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: placement-hub-database
  serviceName: placement-hub-database
  template:
    metadata:
      labels:
        app.kubernetes.io/name: placement-hub-database
    spec:
      automountServiceAccountToken: false
      containers:
      - env:
        - name: POSTGRES_USER
          value: placement_hub
        - name: POSTGRES_PASSWORD
          valueFrom:
            secretKeyRef:
              key: password
              name: placement-hub-database
        - name: POSTGRES_INITDB_ARGS
          value: --auth=scram-sha-256
        - name: PGDATA
          value: /var/lib/postgresql/history
        image: docker.io/library/postgres:18
        imagePullPolicy: IfNotPresent
        name: postgres
        ports:
        - containerPort: 5432
          name: postgres
        readinessProbe:
          exec:
            command:
            - pg_isready
            - -h
            - "127.0.0.1"
            - -U
            - placement_hub
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /var/lib/postgresql
          name: history
        - mountPath: /var/run/postgresql
          name: socket
        - mountPath: /tmp
          name: tmp
      enableServiceLinks: false
      securityContext:
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - name: history
        persistentVolumeClaim:
          claimName: placement-hub-history
      - emptyDir: {}
        name: socket
      - emptyDir: {}
        name: tmp
---
apiVersion: v1
data:
  config.yaml: |
    apiVersion: placement-hub/v1
    kind: Configuration
    dataDir: /var/lib/placement-hub/data
    grpcListen: 0.0.0.0:8443
    httpListen: 0.0.0.0:8080
    leaseNamespace: open-cluster-management-hub
    tlsCaCertFile: /etc/placement-hub-ca/tls.crt
    tlsCaKeyFile: /etc/placement-hub-ca/tls.key
    tlsName:
    - placement-hub.placement-hub.svc
kind: ConfigMap
metadata:
  annotations:
    placement-hub/options: "{}"
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
  namespace: placement-hub
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
  namespace: placement-hub
spec:
  ingress:
  - ports:
    - port: 8443
    - port: 8080
  podSelector:
    matchLabels:
      app.kubernetes.io/name: placement-hub
  policyTypes:
  - Ingress
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
  namespace: placement-hub
spec:
  ports:
  - name: grpc
    port: 8443
    targetPort: grpc
  selector:
    app.kubernetes.io/name: placement-hub
  type: ClusterIP
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
  namespace: placement-hub
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: placement-hub
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    placement-hub/options: "{}"
  labels:
    app.kubernetes.io/instance: placement-hub
    app.kubernetes.io/managed-by: placement-hub
  name: placement-hub
  namespace: placement-hub
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: placement-hub
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        placement-hub/configuration: sha256-6f43831c7d2fa66abe834593
      labels:
        app.kubernetes.io/name: placement-hub
    spec:
      containers:
      - args:
        - serve
        - --config=/etc/placement-hub/config.yaml
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: PLACEMENT_HUB_DATABASE_URL
          valueFrom:
            secretKeyRef:
              key: url
              name: placement-hub-database
        image: placement-hub:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 20
          timeoutSeconds: 5
        name: placement-hub
        ports:
        - containerPort: 8443
          name: grpc
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/placement-hub
          name: config
        - mountPath: /etc/placement-hub-ca
          name: ca
        - mountPath: /var/lib/placement-hub
          name: spool
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: placement-hub
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: placement-hub
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: placement-hub
        name: config
      - name: ca
        secret:
          secretName: placement-hub-ca
      - emptyDir: {}
        name: spool
