cmocka = dependency('cmocka', required: get_option('tests'), include_type: 'system')
if cmocka.found()
  foreach file : run_command('find', 'unit', '-name', 'test_*.c', check: false).stdout().split()
    name = file.split('/')[-1].split('.')[0]
    test(name, executable(name, file, dependencies: [whyconn_dep, cmocka]))
  endforeach
endif

if get_option('fuzzers')
  foreach file : run_command('find', 'fuzz', '-name', 'fuzz_*.c', check: false).stdout().split()
    executable(file.split('/')[-1].split('.')[0], file, dependencies: whyconn_dep,
               link_args: '-fsanitize=fuzzer')
  endforeach
endif

if not static and get_option('b_sanitize') == 'none'
  shared_module('mishaps', 'harness/mishaps.c', name_prefix: '')
endif
