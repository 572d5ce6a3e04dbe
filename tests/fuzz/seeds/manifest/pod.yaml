kind: Pod
spec:
  containers:
  - name: etcd
    args: ["--listen-client-urls=https://$(IP):2379", --cert-file, /pki/server.crt]
    env:
    - {name: IP, value: 192.0.2.2}
    - {name: ETCD_CONFIG_FILE, value: /pki/config}
    volumeMounts:
    - {name: pki, mountPath: /pki, subPath: etcd}
  - command: [/bin/sh, -ec, "# note\nexec kube-apiserver --secure-port \"${PORT}\" --bind-address='::'"]
  volumes:
  - {name: pki, hostPath: {path: /etc/pki/}}
