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
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: "node-role.kubernetes.io/control-plane", operator: DoesNotExist}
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
            - --collected=/handover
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
            - {name: handover, mountPath: /handover, readOnly: true}
        - name: collector
          image: "localhost/whyconn:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --collect=/handover
            - --root=/host
            - --interval=30s
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 2m
              memory: 8Mi
          securityContext:
            runAsUser: 0 # only their owner may read the keys
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: handover, mountPath: /handover}
            - {name: host-0, mountPath: "/host/etc/kubernetes/kubelet.conf", readOnly: true}
            - {name: host-1, mountPath: "/host/var/lib/kubelet/config.yaml", readOnly: true}
            - {name: host-2, mountPath: "/host/var/lib/kubelet/pki", readOnly: true}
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
        - {name: handover, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
        - name: host-0
          hostPath: {path: "/etc/kubernetes/kubelet.conf", type: File}
        - name: host-1
          hostPath: {path: "/var/lib/kubelet/config.yaml", type: File}
        - name: host-2
          hostPath: {path: "/var/lib/kubelet/pki", type: Directory}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: whyconn-control-plane
  namespace: whyconn
  labels:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: whyconn
      app.kubernetes.io/instance: whyconn-control-plane
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: whyconn
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/instance: whyconn-control-plane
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
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: "node-role.kubernetes.io/control-plane", operator: Exists}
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
            - --collected=/handover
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
            - {name: handover, mountPath: /handover, readOnly: true}
        - name: collector
          image: "localhost/whyconn:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --collect=/handover
            - --root=/host
            - --interval=30s
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 2m
              memory: 8Mi
          securityContext:
            runAsUser: 0 # only their owner may read the keys
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: handover, mountPath: /handover}
            - {name: host-0, mountPath: "/host/etc/kubernetes/kubelet.conf", readOnly: true}
            - {name: host-1, mountPath: "/host/var/lib/kubelet/config.yaml", readOnly: true}
            - {name: host-2, mountPath: "/host/var/lib/kubelet/pki", readOnly: true}
            - {name: host-3, mountPath: "/host/etc/kubernetes/manifests", readOnly: true}
            - {name: host-4, mountPath: "/host/etc/kubernetes/pki/etcd/ca.crt", readOnly: true}
            - {name: host-5, mountPath: "/host/etc/kubernetes/pki/etcd/peer.crt", readOnly: true}
            - {name: host-6, mountPath: "/host/etc/kubernetes/pki/etcd/peer.key", readOnly: true}
            - {name: host-7, mountPath: "/host/etc/kubernetes/pki/apiserver-etcd-client.crt", readOnly: true}
            - {name: host-8, mountPath: "/host/etc/kubernetes/pki/apiserver-etcd-client.key", readOnly: true}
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
        - {name: handover, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
        - name: host-0
          hostPath: {path: "/etc/kubernetes/kubelet.conf", type: File}
        - name: host-1
          hostPath: {path: "/var/lib/kubelet/config.yaml", type: File}
        - name: host-2
          hostPath: {path: "/var/lib/kubelet/pki", type: Directory}
        - name: host-3
          hostPath: {path: "/etc/kubernetes/manifests", type: Directory}
        - name: host-4
          hostPath: {path: "/etc/kubernetes/pki/etcd/ca.crt", type: File}
        - name: host-5
          hostPath: {path: "/etc/kubernetes/pki/etcd/peer.crt", type: File}
        - name: host-6
          hostPath: {path: "/etc/kubernetes/pki/etcd/peer.key", type: File}
        - name: host-7
          hostPath: {path: "/etc/kubernetes/pki/apiserver-etcd-client.crt", type: File}
        - name: host-8
          hostPath: {path: "/etc/kubernetes/pki/apiserver-etcd-client.key", type: File}
