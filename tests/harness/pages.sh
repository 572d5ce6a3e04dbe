# shellcheck shell=bash
# The shell in which a page's commands run, on a host of the lab and with mounts of its own.
set -Eeo pipefail
trap 'echo "status $? from: $BASH_COMMAND" >&2' ERR

# The checkout can be read from here, and what is installed stays with the host.
for folder in build docs tools; do
    mkdir -p $folder
    mount --bind -o ro "$TOP/$folder" $folder
done
mkdir -p /run/local/bin /run/root/var/lib/dpkg
mount --rbind -o ro /usr /usr
mount --bind /run/local /usr/local
touch /run/root/var/lib/dpkg/status
dpkg() { command dpkg --root=/run/root "$@"; }

# Every other machine is this one.
ssh() {
    while [[ $1 == -* ]]; do shift; done
    (eval "${*:2}")
}
scp() {
    local names=("${@/#*:/./}")
    cp "${names[@]}"
}

journalctl() { cat sample.log; }
kubectl() { if [[ $1 == logs && ! $KUBECONFIG ]]; then cat sample.log; else env kubectl "$@"; fi; }
export PID=$$

# The user ends a command after a while, once it is ready for that.
for_a_while() {
    "$@" <&0 &
    local sigterm=$((1 << 14)) caught
    while caught=$(awk '/^SigCgt/ { print $2 }' /proc/$!/status 2>/dev/null) &&
        ((!(16#${caught:-0} & sigterm))); do
        sleep 0.1
    done
    sleep 2
    kill $! 2>/dev/null || true
    wait $!
}
tcpdump() { for_a_while env tcpdump -Z root "$@"; }

# A failed path is a result like any other. --preflight is for a machine with its ports free.
judged() {
    case " ${*:2} " in
    ' agent '*) for_a_while env "$@" ;;
    ' capture '* | *' --watch '* | *' -w '*) env "$@" --duration 500ms ;;
    *' --balancer '*) unshare --net "$@" --wait 500ms ;;
    *' --preflight '*) unshare --net "$@" ;;
    *) env "$@" ;;
    esac || (($? == 1))
}
whyconn() { judged whyconn "$@"; }
sudo() {
    case $1 in
    */whyconn) judged "$@" ;;
    *) "$@" ;;
    esac
}
