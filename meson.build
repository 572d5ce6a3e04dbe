project('whyconn', 'c', version: '0.1.0', license: 'Apache-2.0', meson_version: '>= 0.61',
        default_options: ['c_std=gnu2x', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

# gnu2x is C23 by the name that Meson before 1.4 knows.
cc = meson.get_compiler('c')
oldest = {'gcc': '16', 'clang': '22'}
if cc.get_id() not in oldest or cc.version().version_compare('<' + oldest[cc.get_id()])
  error('whyconn needs GCC 16 or Clang 22, or later, not @0@ @1@; set CC'.format(
    cc.get_id(), cc.version()))
endif

# Structs serve as keys and are compared by their bytes. Clang zeroes their padding unasked.
add_project_arguments(cc.get_supported_arguments('-fzero-init-padding-bits=all'), language: 'c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DWHYCONN_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion', '-Wshadow', '-Wformat=2', '-Wundef', '-Wvla', '-Wstrict-prototypes',
    '-Wmissing-prototypes', '-Wwrite-strings', '-Wpointer-arith', '-Wimplicit-fallthrough',
    # Callbacks ignore arguments, and tables leave their last columns out.
    '-Wno-unused-parameter', '-Wno-missing-field-initializers'),
  language: 'c')

# whyconn runs as root and reads what strangers send. Sanitizers do these checks their own way.
if get_option('b_sanitize') == 'none'
  add_project_arguments(
    cc.get_supported_arguments('-fstack-protector-strong', '-fstack-clash-protection',
                               '-fcf-protection', '-mbranch-protection=standard'),
    language: 'c')
  if get_option('optimization') not in ['0', 'plain']
    add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
  endif
  add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')
endif

static = get_option('static')
if static
  add_project_arguments('-ffunction-sections', '-fdata-sections', language: 'c')
endif

libraries = [cc.find_library('m')]
foreach name : ['libevent_core', 'libevent_extra', 'libevent_openssl', 'libcares', 'libcurl',
                'libpcap', 'libnl-3.0', 'libnl-route-3.0', 'yaml-0.1', 'jansson', 'zlib']
  libraries += dependency(name, static: static, include_type: 'system')
endforeach
libraries += dependency('openssl', static: static, version: '>= 3.0')

sources = []
subdir('prober')
subdir('capture')
subdir('matrix')
core = static_library('whyconn', sources, dependencies: libraries)
whyconn_dep = declare_dependency(link_with: core, dependencies: libraries,
                                 include_directories: '.')

subdir('tools/cli')
link_args = []
if static
  cli += 'tools/package/static.c'
  link_args = ['-static-pie', '-s', '-Wl,--gc-sections',
               cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs')]
endif
whyconn = executable('whyconn', cli, dependencies: whyconn_dep, link_args: link_args, install: true)

subdir('tools/package')
subdir('tests')
