project('whyconn', 'c', version: '0.1.0', license: 'Apache-2.0', meson_version: '>= 0.61',
        default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DWHYCONN_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion', '-Wshadow', '-Wformat=2', '-Wundef', '-Wvla', '-Wstrict-prototypes',
    '-Wmissing-prototypes', '-Wwrite-strings', '-Wpointer-arith', '-Wimplicit-fallthrough',
    # Callbacks ignore arguments, and tables leave their last columns out.
    '-Wno-unused-parameter', '-Wno-missing-field-initializers'),
  language: 'c')

libraries = [cc.find_library('m')]
foreach name : ['libevent_core', 'libevent_extra', 'libcares', 'libcurl', 'libpcap', 'libnl-3.0',
                'libnl-route-3.0', 'yaml-0.1', 'jansson', 'zlib']
  libraries += dependency(name, include_type: 'system')
endforeach
libraries += dependency('openssl', version: '>= 3.0')

sources = run_command('find', 'prober', 'capture', 'matrix', '-name', '*.c', check: false).stdout().split()
core = static_library('whyconn', sources, dependencies: libraries)
whyconn_dep = declare_dependency(link_whole: core, dependencies: libraries,
                                 include_directories: '.')

cli = run_command('find', 'tools/cli', '-name', '*.c', check: true).stdout().split()
executable('whyconn', cli, dependencies: whyconn_dep, install: true)

subdir('tests')
