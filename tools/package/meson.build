# kubectl finds its plugins by this name.
install_symlink('kubectl-whyconn', pointing_to: 'whyconn', install_dir: get_option('bindir'))

if meson.can_run_host_binaries()
  share = get_option('datadir')
  foreach file : [['whyconn.1', ['manual'], get_option('mandir') / 'man1'],
                  ['whyconn', ['completion', 'bash'], share / 'bash-completion/completions'],
                  ['_whyconn', ['completion', 'zsh'], share / 'zsh/site-functions']]
    custom_target(' '.join(file[1]), output: file[0], command: [whyconn, file[1]], capture: true,
                  install: true, install_dir: file[2])
  endforeach
endif
