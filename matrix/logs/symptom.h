/* The kinds of error that logs report, and what each lets one conclude. */
#pragma once

#include "prober/diagnose/verdict.h"

/* Where several could explain another, the earliest here does. */
typedef enum Symptom {
#define SYMPTOM(name, ...) SYMPTOM_##name,
#include "matrix/logs/symptoms.def"
#undef SYMPTOM
    SYMPTOM_COUNT,
} Symptom;

/* Whose trouble a line reports. */
typedef enum Side {
    SIDE_CLIENT,  /* the program dialled the peer */
    SIDE_SERVER,  /* the peer dialled the program */
    SIDE_ETCD,    /* etcd's own state, in its log or passed on by its clients */
    SIDE_PROGRAM, /* the program ended; this is no connection error */
} Side;

typedef struct SymptomInfo {
    const char *code;
    Side side;
    Stage stage;
    Cause cause;
    Status status;
    /* Templates: see wording.h. `meaning` may be null. */
    const char *summary, *meaning, *next;
} SymptomInfo;

const SymptomInfo *symptom_info(Symptom symptom);
