#include "prober/certificate.h"

#include <openssl/x509v3.h>

enum {
    MOST_NAMES = 100
};

static char *name_text(const X509_NAME *name) {
    BIO *out = must(BIO_new(BIO_s_mem()));
    X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253 & ~(unsigned long)ASN1_STRFLGS_ESC_MSB);
    char *bytes = nullptr;
    long size = BIO_get_mem_data(out, &bytes);
    char *text = size > 0 ? text_escape(bytes, (size_t)size) : xstrdup("(no name)");
    BIO_free(out);
    return text;
}

static usec_t wall_time(const ASN1_TIME *time) {
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) * SECOND : 0;
}

static Lines alternative_names(const X509 *x509) {
    Lines names = {};
    GENERAL_NAMES *all = X509_get_ext_d2i(x509, NID_subject_alt_name, nullptr, nullptr);
    for (int i = 0; i < sk_GENERAL_NAME_num(all) && i < MOST_NAMES; i++) {
        int type;
        const ASN1_STRING *value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all, i), &type);
        if (type != GEN_DNS && type != GEN_IPADD)
            continue;
        const unsigned char *bytes = ASN1_STRING_get0_data(value);
        size_t size = (size_t)ASN1_STRING_length(value);
        if (type == GEN_DNS) {
            ARRAY_PUSH(&names, text_escape((const char *)bytes, size));
        } else if (size == 4 || size == 16) {
            Address address = address_from_bytes(size == 4 ? AF_INET : AF_INET6, bytes, 0);
            ARRAY_PUSH(&names, xstrdup(address_text(&address).text));
        }
    }
    GENERAL_NAMES_free(all);
    return names;
}

Certificate *certificate_describe(const X509 *x509) {
    Certificate *certificate = NEW(Certificate);
    certificate->subject = name_text(X509_get_subject_name(x509));
    certificate->issuer = name_text(X509_get_issuer_name(x509));
    certificate->names = alternative_names(x509);
    certificate->not_before = wall_time(X509_get0_notBefore(x509));
    certificate->not_after = wall_time(X509_get0_notAfter(x509));
    X509_digest(x509, EVP_sha256(), certificate->digest, nullptr);
    return certificate;
}
