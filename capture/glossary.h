/* The names and certificates that handshakes carry. The same few recur in a million connections,
 * so each is decoded and stored once. A zeroed Glossary is empty. */
#pragma once

#include "capture/cursor.h"
#include "prober/base/map.h"
#include "prober/evidence.h"

typedef struct GlossaryCertificate {
    const uint8_t *der;
    size_t size;
    Certificate *facts; /* decoded on demand */
} GlossaryCertificate;

typedef struct Glossary {
    Map names, certificates;
    ARRAY(char *) all_names;
    ARRAY(GlossaryCertificate *) all_certificates;
    size_t stored;  /* bytes */
    size_t on_loan; /* bytes */
} Glossary;

/* These last as long as the glossary. They are null once it is full. */
const char *glossary_name(Glossary *glossary, Cursor bytes);
GlossaryCertificate *glossary_certificate(Glossary *glossary, Cursor der);
/* Null for null, or for what is no certificate. */
Certificate *glossary_describe(GlossaryCertificate *certificate);

/* Room for a message or segment that is not whole yet, from one budget for all connections.
 * null if that is spent. */
void *glossary_borrow(Glossary *glossary, size_t size);
void glossary_return(Glossary *glossary, void *room, size_t size);

void glossary_clear(Glossary *glossary);
