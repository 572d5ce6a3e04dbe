# Made from the chart by tools/deploy/render. tools/deploy/install applies it.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: whyconn
  namespace: whyconn
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: whyconn:whyconn:nodes
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: whyconn:whyconn:nodes
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "whyconn:whyconn:nodes"}
subjects:
  - {kind: ServiceAccount, name: whyconn, namespace: whyconn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: whyconn:whyconn:roster
  namespace: whyconn
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: whyconn:whyconn:apiservers
  namespace: default
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: whyconn:whyconn:roster
  namespace: whyconn
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "whyconn:whyconn:roster"}
subjects:
  - {kind: ServiceAccount, name: whyconn, namespace: whyconn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: whyconn:whyconn:apiservers
  namespace: default
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "whyconn:whyconn:apiservers"}
subjects:
  - {kind: ServiceAccount, name: whyconn, namespace: whyconn}
---
apiVersion: v1
kind: Service
metadata:
  name: whyconn-agent
  namespace: whyconn
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: agent
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/component: agent
  ports:
    - {name: https, port: 9753, targetPort: https}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: whyconn
  namespace: whyconn
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: whyconn
      app.kubernetes.io/instance: whyconn
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: whyconn
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/instance: whyconn
        app.kubernetes.io/component: agent
      annotations:
        kubectl.kubernetes.io/default-container: agent
    spec:
      hostNetwork: true
      dnsPolicy: Default
      serviceAccountName: whyconn
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      securityContext:
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: "localhost/whyconn:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --network=host
            - --listen=:9753
            - --interval=30s
            - --peers=10
            - --secrets=/secrets
            - --state=/state
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: https, containerPort: 9753}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 60
            timeoutSeconds: 10
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 2m
              memory: 16Mi
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - name: secrets
          secret: {secretName: "whyconn", defaultMode: 288} # 0440
        - name: account # by hand, so that the collector does not get it
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        - {name: state, emptyDir: {}}
