/* The report for the terminal: a heading, the table, then the findings in words. */
#include "matrix/report/render.h"

enum {
    LABEL_WIDTH = 13,
    /* Beyond these, the default format refers to the wide one. */
    MOST_FINDINGS = 20,
    MOST_CONSEQUENCES = 6,
};

/* Commands are left whole, so that they can be copied. */
static void print_wrapped(FILE *out, const char *text, unsigned width, bool may_be_command) {
    AUTO_FREE char *escaped = text_escape(text, strlen(text));
    const char *rest = escaped;
    size_t room = width >= 60 && !may_be_command ? width - LABEL_WIDTH - 2 : SIZE_MAX;
    for (const char *space; strlen(rest) > room && (space = memrchr(rest, ' ', room));) {
        fprintf(out, "%.*s\n%*s", (int)(space - rest), rest, LABEL_WIDTH + 2, "");
        rest = space + 1;
    }
    fprintf(out, "%s\n", rest);
}

static void print_lines(FILE *out, const char *label, const Lines *lines, const Style *style,
                        bool commands) {
    FOREACH (line, lines) {
        const char *shown = line == lines->items ? label : "";
        fputs("  ", out);
        tint_print(out, TINT_FAINT, style->colour, shown);
        fprintf(out, "%*s", LABEL_WIDTH - 2 - (int)strlen(shown), "");
        print_wrapped(out, *line, style->width, commands);
    }
}

static void print_reasons(FILE *out, const Verdict *verdict, const Style *style) {
    print_lines(out, "seen", &verdict->evidence, style, false);
    print_lines(out, "ruled out", &verdict->ruled_out, style, false);
    print_lines(out, "unchecked", &verdict->unchecked, style, false);
}

char *row_title(const Row *row, bool sourced) {
    AUTO_FREE char *destination = row_destination(row);
    if (row->kind == KIND_OBSERVED)
        return text_format("%s to %s", row->from, destination);
    char *title = row->kind == KIND_CUSTOM
                      ? xstrdup(row->target)
                      : text_format("%s %s", kind_name(row->kind), destination);
    if (row->to)
        text_set(&title, "%s (%s)", title, row->to);
    if (sourced && *row->from)
        text_set(&title, "%s from %s%s", title, row->pod_network ? "a pod on " : "", row->from);
    return title;
}

/* A matrix's finding has up to thousands of rows, and its evidence counts those like the root. */
static Lines consequences_by_kind(const Report *report, const Finding *finding, size_t most) {
    size_t counts[KIND_COUNT][CAUSE_COUNT] = {};
    FOREACH (index, &finding->rows)
        counts[report->rows.items[*index].kind][report->rows.items[*index].verdict.cause]++;
    Lines lines = {};
    FOREACH (index, &finding->rows) {
        const Row *row = &report->rows.items[*index];
        size_t *count = &counts[row->kind][row->verdict.cause];
        if (*count && index != finding->rows.items && lines.count < most) {
            AUTO_FREE char *title = row_title(row, true);
            if (*count > 1)
                text_set(&title, "%s, and %zu like it", title, *count - 1);
            lines_add(&lines, "%s: %s", title, cause_info(row->verdict.cause)->code);
        }
        *count = 0;
    }
    return lines;
}

Lines finding_consequences(const Report *report, const Finding *finding, size_t most) {
    if (finding->scope)
        return consequences_by_kind(report, finding, most);
    Lines lines = {};
    for (size_t i = 1; i < finding->rows.count; i++) {
        const Row *row = &report->rows.items[finding->rows.items[i]];
        if (i > most) {
            lines_add(&lines, "and %zu more", finding->rows.count - i);
            break;
        }
        AUTO_FREE char *title = row_title(row, false);
        const Verdict *root = finding_verdict(report, finding);
        /* Two rows of a log may both lack a cause, and say different things. */
        if (row->verdict.cause == root->cause &&
            (root->cause != CAUSE_UNKNOWN || text_equal(row->verdict.summary, root->summary)))
            lines_add_once(&lines, "%s", title);
        else
            lines_add_once(&lines, "%s: %s", title, row->verdict.summary);
    }
    return lines;
}

static void print_title(FILE *out, Status status, const char *title, const Style *style) {
    Mark mark = status_mark(status);
    AUTO_FREE char *escaped = text_escape(title, strlen(title));
    fputc('\n', out);
    tint_print(out, mark.tint, style->colour, mark.sign);
    fputc(' ', out);
    tint_print(out, TINT_STRONG, style->colour, escaped);
}

void render_finding(FILE *out, const Report *report, const Finding *finding, const Style *style) {
    const Row *root = &report->rows.items[finding->rows.items[0]];
    const Verdict *verdict = finding_verdict(report, finding);
    print_title(out, finding->status, verdict->summary, style);
    if (verdict->cause == CAUSE_UNKNOWN)
        fputs(" (cause unknown)\n", out);
    else
        fprintf(out, " (%s, %s)\n", cause_info(verdict->cause)->code,
                confidence_name(verdict->confidence));
    print_reasons(out, verdict, style);
    AUTO_CLEAR(lines_clear) Lines consequences =
        finding_consequences(report, finding, MOST_CONSEQUENCES);
    print_lines(out, "also", &consequences, style, false);
    if (style->format == FORMAT_WIDE)
        print_lines(out, "packets", &root->ladder, style, true);
    char *filter = root->filter;
    print_lines(out, "wireshark", &(Lines){&filter, filter != nullptr}, style, true);
    print_lines(out, "next", &verdict->next, style, true);
}

char *report_heading(const Report *report) {
    Buffer heading = {};
    buffer_format(&heading, "%s%s%s: %zu path%s", report->node ? report->node : "",
                  report->node && *report->node && report->role ? ", " : "",
                  report->role ? report->role : "", report->rows.count, plural(report->rows.count));
    if (report->duration)
        buffer_format(&heading, " in %s", duration_text(report->duration).text);
    if (report->interrupted)
        buffer_format(&heading, ", interrupted");
    return heading.data;
}

void render_heading(FILE *out, const Report *report) {
    AUTO_FREE char *heading = report_heading(report);
    text_print_escaped(out, heading);
    fputc('\n', out);
}

void render_notices(FILE *out, const Report *report, const Style *style) {
    if (report->notices.count)
        fputc('\n', out);
    print_lines(out, "notice", &report->notices, style, false);
}

void render_findings(FILE *out, const Report *report, const Style *style) {
    FOREACH (finding, &report->findings) {
        size_t shown = (size_t)(finding - report->findings.items);
        if (shown == MOST_FINDINGS && style->format == FORMAT_TABLE) {
            fprintf(out, "\n%zu more findings; -o wide shows them all.\n",
                    report->findings.count - shown);
            return;
        }
        render_finding(out, report, finding, style);
    }
}

/* What no finding mentions: in full if wide, and otherwise only what could not be checked. */
static void print_other_rows(FILE *out, const Report *report, const Style *style) {
    AUTO_CLEAR(lines_clear) Lines unchecked = {};
    FOREACH (row, &report->rows) {
        const Verdict *verdict = &row->verdict;
        if (verdict->cause || (!verdict->evidence.count && !verdict->unchecked.count))
            continue;
        if (style->format == FORMAT_WIDE) {
            AUTO_FREE char *title = row_title(row, false);
            print_title(out, verdict->status, title, style);
            fputc('\n', out);
            print_reasons(out, verdict, style);
        } else if (unchecked.count < MOST_CONSEQUENCES && row->kind != KIND_OBSERVED) {
            lines_merge(&unchecked, &verdict->unchecked);
        }
    }
    if (unchecked.count)
        fputc('\n', out);
    print_lines(out, "unchecked", &unchecked, style, false);
}

void render(FILE *out, const Report *report, const Style *style) {
    if (style->format == FORMAT_JSON) {
        render_json(out, report);
    } else if (style->format == FORMAT_HTML) {
        render_html(out, report);
    } else {
        render_heading(out, report);
        render_table(out, report, style);
        render_findings(out, report, style);
        print_other_rows(out, report, style);
        render_notices(out, report, style);
    }
}
