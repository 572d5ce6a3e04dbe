#include "matrix/logs/symptom.h"

#define ASK_ETCD "on each control-plane node, see which member it is and why: sudo whyconn --watch"
#define SETTLE "on the host that logged this, {probe}"
#define WATCH_CLIENT "see what the client sends: sudo whyconn capture"

static const SymptomInfo symptoms[SYMPTOM_COUNT] = {
#define SYMPTOM(name, code, side, stage, cause, status, ...)                                       \
    {code, SIDE_##side, STAGE_##stage, CAUSE_##cause, STATUS_##status, __VA_ARGS__},
#include "matrix/logs/symptoms.def"
#undef SYMPTOM
};

const SymptomInfo *symptom_info(Symptom symptom) {
    return &symptoms[symptom];
}
