#include "matrix/discover/distribution.h"

#include "matrix/discover/kubeconfig.h"

#define K3S "/var/lib/rancher/k3s"
#define RKE2 "/var/lib/rancher/rke2"
#define MICROK8S "/var/snap/microk8s/current"
#define K0S "/var/lib/k0s"
#define MANIFESTS "/etc/kubernetes/manifests"
#define KUBELET_KUBECONFIG "/var/lib/kubelet/kubeconfig"
#define KUBELET_ENVIRONMENT "/etc/default/kubelet /etc/sysconfig/kubelet"
#define MANAGED "not observable from here: the provider runs the control plane"

static const Distribution distributions[] = {
    {
        .name = "k3s",
        .kubeconfigs = K3S "/agent/kubelet.kubeconfig",
        .manifests = K3S "/agent/pod-manifests",
        .process = "k3s",
        .units = "k3s k3s-agent",
        .environment_files = "/etc/systemd/system/k3s.service.env "
                             "/etc/systemd/system/k3s-agent.service.env /etc/rancher/k3s/k3s.env",
        .presets =
            {
                {APISERVER, K3S "/server/tls/serving-kube-apiserver.crt",
                 "--secure-port=6443 "
                 "--kubelet-client-certificate=" K3S "/server/tls/client-kube-apiserver.crt "
                 "--kubelet-client-key=" K3S "/server/tls/client-kube-apiserver.key "
                 "--kubelet-certificate-authority=" K3S "/server/tls/server-ca.crt "
                 "--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname "
                 "--egress-selector-config-file=" K3S "/server/etc/egress-selector-config.yaml"},
                {APISERVER, K3S "/server/db/etcd/config",
                 "--etcd-servers=https://127.0.0.1:2379 "
                 "--etcd-cafile=" K3S "/server/tls/etcd/server-ca.crt "
                 "--etcd-certfile=" K3S "/server/tls/etcd/client.crt "
                 "--etcd-keyfile=" K3S "/server/tls/etcd/client.key"},
                {ETCD, K3S "/server/db/etcd/config", "--config-file=" K3S "/server/db/etcd/config"},
                {SCHEDULER, K3S "/server/cred/scheduler.kubeconfig",
                 "--bind-address=127.0.0.1 --kubeconfig=" K3S "/server/cred/scheduler.kubeconfig"},
                {CONTROLLER_MANAGER, K3S "/server/cred/controller.kubeconfig",
                 "--bind-address=127.0.0.1 --kubeconfig=" K3S "/server/cred/controller.kubeconfig"},
            },
        .balancers = {{K3S "/agent/etc/k3s-agent-load-balancer.json", "ServerAddresses", "",
                       "ServerURL"}},
    },
    {
        .name = "RKE2",
        .kubeconfigs = RKE2 "/agent/kubelet.kubeconfig",
        .manifests = RKE2 "/agent/pod-manifests",
        .units = "rke2-server rke2-agent",
        .environment_files = "/etc/default/rke2-server /etc/sysconfig/rke2-server "
                             "/etc/default/rke2-agent /etc/sysconfig/rke2-agent",
        .presets = {{ETCD, RKE2 "/server/db/etcd/config",
                     "--config-file=" RKE2 "/server/db/etcd/config"}},
        .balancers =
            {
                {RKE2 "/agent/etc/rke2-api-server-agent-load-balancer.json", "ServerAddresses", "",
                 "ServerURL"},
                {RKE2 "/agent/etc/rke2-agent-load-balancer.json", "ServerAddresses", "",
                 "ServerURL", "/ping", 6444},
            },
    },
    {
        .name = "MicroK8s",
        .kubeconfigs = MICROK8S "/credentials/kubelet.config",
        .authority = MICROK8S "/certs/ca.crt",
        .process = "kubelite",
        .units = "snap.microk8s.daemon-kubelite",
        .environment_files = "/etc/environment",
        .variables = "SNAP=/snap/microk8s/current SNAP_COMMON=/var/snap/microk8s/common "
                     "SNAP_DATA=" MICROK8S,
        .presets =
            {
                {KUBELET, .flags_file = MICROK8S "/args/kubelet"},
                {APISERVER, .flags_file = MICROK8S "/args/kube-apiserver",
                 .unless = MICROK8S "/var/lock/clustered.lock"},
                {SCHEDULER, .flags_file = MICROK8S "/args/kube-scheduler",
                 .unless = MICROK8S "/var/lock/clustered.lock"},
                {CONTROLLER_MANAGER, .flags_file = MICROK8S "/args/kube-controller-manager",
                 .unless = MICROK8S "/var/lock/clustered.lock"},
            },
        .balancers = {{MICROK8S "/args/traefik/provider.yaml",
                       "tcp.services.kube-apiserver.loadBalancer.servers", "address"}},
    },
    {
        .name = "k0s",
        .kubeconfigs =
            "/run/k0s/nllb/kubeconfig.yaml " K0S "/kubelet.conf " K0S "/kubelet-bootstrap.conf",
        .authority = K0S "/pki/ca.crt",
        .units = "k0scontroller k0sworker",
        .presets =
            {
                {APISERVER, K0S "/pki/server.crt", "--tls-cert-file=" K0S "/pki/server.crt"},
                {APISERVER, K0S "/etcd/member",
                 "--etcd-servers=https://127.0.0.1:2379 --etcd-cafile=" K0S "/pki/etcd/ca.crt "
                 "--etcd-certfile=" K0S "/pki/apiserver-etcd-client.crt "
                 "--etcd-keyfile=" K0S "/pki/apiserver-etcd-client.key"},
                {SCHEDULER, K0S "/pki/scheduler.conf",
                 "--bind-address=127.0.0.1 --kubeconfig=" K0S "/pki/scheduler.conf"},
                {CONTROLLER_MANAGER, K0S "/pki/ccm.conf",
                 "--bind-address=127.0.0.1 --kubeconfig=" K0S "/pki/ccm.conf"},
            },
    },
    {
        .name = "OpenShift",
        .markers = "/etc/kubernetes/static-pod-resources /etc/machine-config-daemon /etc/mco",
        .kubeconfigs = KUBELET_KUBECONFIG " /etc/kubernetes/kubeconfig",
        .manifests = MANIFESTS,
        .units = KUBELET,
        .environment_files = "/etc/mco/proxy.env",
    },
    {
        .name = "kOps",
        .markers = "/srv/kubernetes /opt/kops",
        .kubeconfigs = KUBELET_KUBECONFIG " /var/lib/kubelet/bootstrap-kubeconfig",
        .manifests = MANIFESTS,
        .authority = "/srv/kubernetes/ca.crt",
        .units = KUBELET,
        .environment_files = "/etc/sysconfig/kubelet",
    },
    {
        .name = "EKS",
        .markers = "/etc/eks",
        .kubeconfigs = KUBELET_KUBECONFIG,
        .units = KUBELET,
        .domain = ".eks.amazonaws.com",
        .hidden_etcd = MANAGED,
    },
    {
        .name = "GKE",
        .markers = "/home/kubernetes /etc/srv/kubernetes",
        .kubeconfigs = KUBELET_KUBECONFIG " /var/lib/kubelet/bootstrap-kubeconfig",
        .units = KUBELET,
        .environment_files = "/etc/default/kubelet",
        .domain = ".gke.goog",
        .hidden_etcd = MANAGED,
    },
    {
        .name = "AKS",
        .markers = "/opt/azure/containers /etc/kubernetes/azure.json",
        .kubeconfigs = KUBELET_KUBECONFIG " /var/lib/kubelet/bootstrap-kubeconfig",
        .units = KUBELET,
        .environment_files = "/etc/default/kubelet",
        .domain = ".azmk8s.io",
        .hidden_etcd = MANAGED,
    },
    {
        .name = "kubeadm",
        .kubeconfigs = "/etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf",
        .manifests = MANIFESTS,
        .authority = "/etc/kubernetes/pki/ca.crt",
        .units = KUBELET,
        .environment_files = KUBELET_ENVIRONMENT,
        .presets = {{KUBELET, "/var/lib/kubelet/config.yaml",
                     "--config=/var/lib/kubelet/config.yaml"}},
    },
    {
        .name = "Kubernetes",
        .kubeconfigs = KUBELET_KUBECONFIG,
        .manifests = MANIFESTS,
        .authority = "/etc/kubernetes/pki/ca.crt",
        .units = KUBELET,
        .environment_files = KUBELET_ENVIRONMENT,
        .hidden_etcd = "not observable from here: the control plane runs elsewhere",
    },
};

static const Distribution *const generic = &distributions[COUNT_OF(distributions) - 1];

Lines distribution_list(const char *list) {
    return lines_split(list ? list : "", " ");
}

static bool exists(const View *view, const char *path) {
    return view_find(view, path) == 0;
}

static bool any(const View *view, const char *list, bool (*holds)(const View *, const char *)) {
    AUTO_CLEAR(lines_clear) Lines paths = distribution_list(list);
    FOREACH (path, &paths)
        if (holds(view, *path))
            return true;
    return false;
}

/* Ways to recognise a distribution, the surest first. */
typedef bool Sign(const Distribution *distribution, const View *view, const Running *running);

static bool runs(const Distribution *distribution, const View *view, const Running *running) {
    AUTO_CLEAR(lines_clear) Lines kubeconfigs = distribution_list(distribution->kubeconfigs);
    const Program *kubelet = programs_find(&running->programs, KUBELET);
    return lines_contain(&kubeconfigs, program_flag(kubelet, "kubeconfig")) ||
           (distribution->process && programs_find(&running->programs, distribution->process));
}

static bool has_kubeconfig(const Distribution *distribution, const View *view,
                           const Running *running) {
    return any(view, distribution->kubeconfigs, kubeconfig_present);
}

/* A control plane need not be a node. */
static bool has_control_plane(const Distribution *distribution, const View *view,
                              const Running *running) {
    FOREACH_STATIC (preset, distribution->presets)
        if (preset->marker && exists(view, preset->marker))
            return true;
    AUTO_CLEAR(lines_clear) Lines manifests = {};
    if (distribution->manifests && !distribution->hidden_etcd)
        view_list(view, distribution->manifests, &manifests, nullptr);
    return manifests.count;
}

const Distribution *distribution_detect(const View *view, const Running *running) {
    static Sign *const signs[] = {runs, has_kubeconfig, has_control_plane};
    FOREACH_STATIC (sign, signs)
        FOREACH_STATIC (distribution, distributions)
            if ((!distribution->markers || any(view, distribution->markers, exists)) &&
                (*sign)(distribution, view, running))
                return distribution;
    return generic;
}

const Distribution *distribution_hosting(const char *host) {
    FOREACH_STATIC (distribution, distributions)
        if (distribution->domain && text_ends_with(host, distribution->domain))
            return distribution;
    return nullptr;
}

Lines distribution_places(void) {
    Lines places = {};
    FOREACH_STATIC (distribution, distributions) {
        AUTO_CLEAR(lines_clear) Lines files = distribution_list(distribution->kubeconfigs);
        FOREACH (file, &files)
            if (!strstr(*file, "bootstrap"))
                lines_add_once(&places, "%s", *file);
    }
    lines_add(&places, MANIFESTS);
    return places;
}
