#include "matrix/report/causes.h"

#include "matrix/report/html.h"
#include "prober/base/spelling.h"

enum {
    PAGE_WIDTH = 100,
};

static const char *const group_titles[] = {
    [GROUP_HANDSHAKE] = "From one handshake",
    [GROUP_HOST] = "From follow-up experiments and the host's state",
    [GROUP_PACKETS] = "From packets",
    [GROUP_CONTROL_PLANE] = "From the control plane's own answers",
    [GROUP_OTHER] = "When no rule holds",
};

static void print_paragraph(FILE *out, const char *opening, const char *text, size_t width) {
    AUTO_FREE char *whole = text_format("%s%s", opening, text);
    const char *rest = whole;
    fputc('\n', out);
    for (const char *space; strlen(rest) > width && (space = memrchr(rest, ' ', width + 1));
         rest = space + 1)
        fprintf(out, "%.*s\n", (int)(space - rest), rest);
    fprintf(out, "%s\n", rest);
}

static void print_text(FILE *out, const CauseInfo *info, size_t width) {
    print_paragraph(out, "", info->meaning, width);
    print_paragraph(out, "What to do: ", info->remedy, width);
    fprintf(out, "\nStatus of the path: %s.\n", status_name(info->status));
}

void render_cause(FILE *out, Cause cause, const Style *style) {
    const CauseInfo *info = cause_info(cause);
    if (style->format == FORMAT_JSON) {
        json_print(out, json_pack("{s:s, s:s, s:s, s:s}", "cause", info->code, "status",
                                  status_name(info->status), "meaning", info->meaning, "remedy",
                                  info->remedy));
        fputc('\n', out);
        return;
    }
    if (style->format == FORMAT_HTML) {
        html_cause(out, info);
        return;
    }
    tint_print(out, TINT_STRONG, style->colour, info->code);
    fputc('\n', out);
    print_text(out, info, style->width && style->width < PAGE_WIDTH ? style->width : PAGE_WIDTH);
}

void render_cause_page(FILE *out) {
    fputs("# Causes\n", out);
    print_paragraph(
        out, "",
        "Every finding names one of these causes. The codes are stable: they appear in "
        "JSON, in metric labels and in alerts. `whyconn explain CODE` prints one entry.",
        PAGE_WIDTH);
    fputs("\n<!-- Generated from prober/diagnose/causes.def: "
          "build/whyconn explain --causes >docs/causes.md -->\n",
          out);
    for (CauseGroup group = 0; group < COUNT_OF(group_titles); group++) {
        fprintf(out, "\n## %s\n", group_titles[group]);
        for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
            if (cause_info(cause)->group != group)
                continue;
            fprintf(out, "\n### %s\n", cause_info(cause)->code);
            print_text(out, cause_info(cause), PAGE_WIDTH);
        }
    }
}

Cause cause_resembling(const char *word) {
    AUTO_CLEAR(lines_clear) Lines codes = {};
    for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        lines_add(&codes, "%s", cause_info(cause)->code);
    const char *nearest = spelling_nearest(word, &codes);
    return nearest ? cause_find(nearest) : CAUSE_NONE;
}
