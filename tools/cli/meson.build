cli = files(
  'agent.c', 'analyze.c', 'capture.c', 'command.c', 'completion.c', 'explain.c', 'help.c', 'main.c',
  'manual.c', 'matrix.c', 'output.c', 'probe.c', 'probing.c', 'sweep.c', 'watching.c',
)
