kind: Config
current-context: c
contexts:
- {name: c, context: {cluster: k, user: u}}
- {name: d, context: {cluster: k, user: v}}
shared: &shared
  certificate-authority-data: YQ==
  insecure-skip-tls-verify: false
clusters:
- name: k
  cluster:
    <<: *shared
    server: https://api.test:6443/prefix/
    tls-server-name: inner.test
    proxy-url: socks5://user:word@proxy.test
users:
- name: u
  user: {token: t, tokenFile: token, client-certificate: config, client-key-data: YQ==}
- name: v
  user: {exec: {command: ./login}}
