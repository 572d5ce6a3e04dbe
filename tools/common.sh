# shellcheck shell=bash
# What the scripts here share: installing what is missing, and building.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$PATH:/usr/sbin:/sbin
export WHYCONN_DEPS
WHYCONN_DEPS=$(readlink -m "${WHYCONN_DEPS:-$top/build/deps}")

# Each need is "WHAT PACKAGE": how to tell that it is met (see `present`), and Debian's name for it.
# shellcheck disable=SC2034  # for the scripts that source this
build_needs=(
    "meson meson" "ninja ninja-build" "pkg-config pkg-config"
    "jansson.pc libjansson-dev" "libcares.pc libc-ares-dev" "libcurl.pc libcurl4-openssl-dev"
    "libevent.pc libevent-dev" "libnl-3.0.pc libnl-3-dev" "libnl-route-3.0.pc libnl-route-3-dev"
    "libpcap.pc libpcap-dev" "openssl.pc libssl-dev" "yaml-0.1.pc libyaml-dev" "zlib.pc zlib1g-dev"
) static_needs=(
    "meson meson" "ninja ninja-build" "pkg-config pkg-config" "flex flex" "bison bison"
    "dpkg-source dpkg-dev" "libc6-dev.deb libc6-dev"
) lab_needs=(
    "ip iproute2" "nft nftables" "cryptography.py python3-cryptography" "yaml.py python3-yaml"
) fuzz_needs=(
    "clang-22 clang-22" "libFuzzer libclang-rt-22-dev" "cmocka.pc libcmocka-dev"
) lint_needs=(
    "clang-format-22 clang-format-22" "clang-tidy-22 clang-tidy-22" "flake8 flake8" "git git"
    "shellcheck shellcheck"
)

# On stderr, since stdout may be whyconn's report.
say() {
    printf '==> %s\n' "$*" >&2
}

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

present() {
    case $1 in
    *.pc) pkg-config --exists "${1%.pc}" ;;
    *.py) /usr/bin/python3 -c "import ${1%.py}" ;;
    *.deb) dpkg-query --show --showformat '${Status}\n' "${1%.deb}" | grep ' installed$' ;;
    /*) [[ -e $1 ]] ;;
    libFuzzer) compgen -G "$(clang-22 --print-runtime-dir)/libclang_rt.fuzzer*" ;;
    *) command -v "$1" ;;
    esac &>/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif present sudo; then
        sudo "$@"
    else
        fail "this needs root, and there is no sudo: $*"
    fi
}

# SYSTEMD_OFFLINE keeps a dependency's scripts from starting or restarting a service.
apt_get() {
    quietly as_root env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

update_package_lists() {
    [[ ${lists_updated:-} ]] || apt_get update || say "going on with the old package lists"
    lists_updated=yes
}

install_missing() {
    local need missing=()
    for need; do
        present "${need% *}" || missing+=("${need#* }")
    done
    ((${#missing[@]})) || return 0
    present apt-get ||
        fail "install what your distribution has for these Debian packages: ${missing[*]}"
    ((EUID == 0)) || present sudo || fail "run as root: apt-get install ${missing[*]}"
    say "installing ${missing[*]}"
    update_package_lists
    apt_get install --no-install-recommends --no-remove "${missing[@]}"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    return 1
}

version() {
    sed -nE "1s/.* version: '([^']+)'.*/\1/p" "$top/meson.build"
}

# choose_architecture [amd64|arm64]: sets its names, whyconn's `compiler` for it, and `static`, the
# folder of its static build.
# shellcheck disable=SC2034  # for the scripts that source this
choose_architecture() {
    present dpkg || fail "the static build needs Debian or Ubuntu, if only in a container"
    native=$(dpkg --print-architecture)
    architecture=${1:-$native}
    case $architecture in
    amd64) cpu=x86_64 ;;
    arm64) cpu=aarch64 ;;
    *) fail "no architecture '$architecture'; there are amd64 and arm64" ;;
    esac
    triplet=$cpu-linux-gnu
    static=$top/build/static
    if [[ $architecture == "$native" ]]; then
        compiler=("${CC:-cc}")
        static_needs+=("$triplet-gcc gcc")
        return
    fi
    # Debian's cross GCC is too old for C23, but has the linker and libgcc.
    compiler=(clang-22 "--target=$triplet")
    static+=-$architecture
    static_needs+=("clang-22 clang-22" "$triplet-gcc gcc-${triplet/_/-}"
        "/usr/$triplet/lib/libc.a libc6-dev-$architecture-cross")
}

# configure FOLDER [MESON OPTION...]
configure() {
    local again=()
    [[ ! -e $1/build.ninja ]] || again=(--reconfigure)
    quietly meson setup "${again[@]}" "${@:2}" "$1" "$top"
}

# compile FOLDER [TARGET...]
compile() {
    say "building ${1#"$top"/}"
    quietly ninja -C "$1" -k 0 "${@:2}"
}

# configure_sanitized FOLDER "C FLAGS" [MESON OPTION...]
configure_sanitized() {
    configure "$1" -Dwerror=true -Dtests=enabled -Db_sanitize=address,undefined -Db_lundef=false \
        -Doptimization=1 -Ddebug=false -Dc_args="-g1 -fno-sanitize-recover=all $2" "${@:3}"
}

# The one build that has every C file, and so also the one that clang-tidy reads.
configure_fuzz() {
    CC=clang-22 configure_sanitized "$top/build/fuzz" -fsanitize=fuzzer-no-link -Dfuzzers=true
}
