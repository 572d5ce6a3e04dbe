sources += files(
  'classic.c', 'dialogue.c', 'flow.c', 'glossary.c', 'ladder.c', 'ledger.c', 'outcome.c',
  'outcome_evidence.c', 'packet.c', 'pcapng.c', 'privileges.c', 'reader.c', 'recorder.c',
  'records.c', 'ring.c', 'scope.c', 'source.c', 'stream.c', 'tap.c', 'testimony.c', 'tracker.c',
  'transcript.c', 'voices.c', 'witness.c',
)
