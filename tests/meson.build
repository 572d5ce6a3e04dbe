units = [
  'document', 'fetch', 'flows', 'health_history', 'history', 'host_parsers', 'host_rules',
  'http_reply', 'kubeconfig', 'log_match', 'map', 'packet', 'reader', 'ring', 'roster', 'text',
  'url', 'words',
]
fuzzers = [
  'capture', 'firewall', 'frames', 'health', 'host', 'kubeconfig', 'log', 'manifest', 'probe',
  'report', 'roster', 'unit',
]

cmocka = dependency('cmocka', required: get_option('tests'), include_type: 'system')
foreach name : cmocka.found() ? units : []
  test(name, executable(f'test_@name@', f'unit/test_@name@.c', dependencies: [whyconn_dep, cmocka]))
endforeach

foreach name : get_option('fuzzers') ? fuzzers : []
  executable(f'fuzz_@name@', f'fuzz/fuzz_@name@.c', dependencies: whyconn_dep,
             link_args: '-fsanitize=fuzzer')
endforeach

if not static and get_option('b_sanitize') == 'none'
  shared_module('mishaps', 'harness/mishaps.c', name_prefix: '')
endif
