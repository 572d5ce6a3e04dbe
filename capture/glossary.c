#include "capture/glossary.h"

#include "prober/certificate.h"
#include "prober/credential.h"

enum {
    MOST_STORED = 4 << 20,
    MOST_ON_LOAN = 8 << 20,
    ENTRY_OVERHEAD = 128,
};

/* An entry is stored twice: as the key and as the value. */
static bool make_room(Glossary *glossary, Cursor bytes) {
    if (bytes.fault || !bytes.size || glossary->stored > MOST_STORED)
        return false;
    glossary->stored += 2 * bytes.size + ENTRY_OVERHEAD;
    return true;
}

const char *glossary_name(Glossary *glossary, Cursor bytes) {
    char *name = map_get(&glossary->names, bytes.at, bytes.size);
    if (name || !make_room(glossary, bytes))
        return name;
    name = xstrndup((const char *)bytes.at, bytes.size);
    ARRAY_PUSH(&glossary->all_names, name);
    return *map_slot(&glossary->names, bytes.at, bytes.size) = name;
}

GlossaryCertificate *glossary_certificate(Glossary *glossary, Cursor der) {
    GlossaryCertificate *certificate = map_get(&glossary->certificates, der.at, der.size);
    if (certificate || !make_room(glossary, der))
        return certificate;
    certificate = xmalloc(sizeof *certificate + der.size);
    *certificate =
        (GlossaryCertificate){.der = memcpy(certificate + 1, der.at, der.size), .size = der.size};
    ARRAY_PUSH(&glossary->all_certificates, certificate);
    return *map_slot(&glossary->certificates, der.at, der.size) = certificate;
}

Certificate *glossary_describe(GlossaryCertificate *certificate) {
    if (!certificate)
        return nullptr;
    if (certificate->der) {
        const uint8_t *der = TAKE(certificate->der);
        AUTO(X509_free) X509 *x509 = d2i_X509(nullptr, &der, (long)certificate->size);
        certificate->facts = x509 ? certificate_describe(x509) : nullptr;
    }
    return certificate->facts;
}

void *glossary_borrow(Glossary *glossary, size_t size) {
    if (glossary->on_loan + size > MOST_ON_LOAN)
        return nullptr;
    glossary->on_loan += size;
    return xmalloc(size);
}

void glossary_return(Glossary *glossary, void *room, size_t size) {
    glossary->on_loan -= room ? size : 0;
    free(room);
}

void glossary_clear(Glossary *glossary) {
    FOREACH (name, &glossary->all_names)
        free(*name);
    FOREACH (certificate, &glossary->all_certificates) {
        certificate_free((*certificate)->facts);
        free(*certificate);
    }
    ARRAY_CLEAR(&glossary->all_names);
    ARRAY_CLEAR(&glossary->all_certificates);
    map_clear(&glossary->names);
    map_clear(&glossary->certificates);
    *glossary = (Glossary){};
}
