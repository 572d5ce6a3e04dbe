#include "prober/base/error.h"

#include "prober/base/text.h"

void error_format(Error *error, const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    snprintf(error->message, sizeof error->message, "%s", message);
    free(message);
}
