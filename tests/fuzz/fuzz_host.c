/* Every parser of the host inspector: kernel files, answers from the link, and logs. */
#include "prober/host/conntrack.h"
#include "prober/host/counters.h"
#include "prober/host/kubelet_log.h"
#include "prober/host/solicit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Address address;
    Mac mac;
    solicit_parse_answer(AF_INET, data, size, &address, &mac);
    solicit_parse_answer(AF_INET6, data, size, &address, &mac);

    AUTO_FREE char *text = xstrndup((const char *)data, size);
    uint64_t value;
    counter_parse(text, "TcpOutSegs", &value);
    conntrack_parse_drops(text, &value);
    Process process;
    process_parse(text, &process);
    free(kubelet_log_scan(text, false));
    free(kubelet_log_scan(text, true));
    return 0;
}
