/* The matrix in each output format. */
#include "matrix/overview/sheet.h"
#include "matrix/report/html.h"

enum {
    /* A cell's panel shows its worst paths, and no more than this. */
    MOST_PATHS = 8,
    /* Beyond this many nodes, a cell between two of them has room for its sign alone. */
    MOST_SPELT_PEERS = 6,
};

static const Room table_room = {.lines = 24, .targets = 3, .peers = 6};
static const Room wide_room = {.lines = SIZE_MAX, .targets = 6, .peers = 12};
static const Room page_room = {.lines = 60, .targets = 8, .peers = 36};

static void add_headings(Grid *grid, const Sheet *sheet, bool subtitles) {
    bool last = subtitles || !sheet->columns.items->subtitle;
    grid_add(grid, TINT_FAINT, last ? "NODE" : nullptr);
    if (sheet->zones)
        grid_add(grid, TINT_FAINT, last ? "ZONE" : nullptr);
    if (sheet->remarks)
        grid_add(grid, TINT_FAINT, last ? "REPORT" : nullptr);
    FOREACH (column, &sheet->columns)
        grid_add(grid, TINT_FAINT, subtitles ? column->subtitle : column->title);
    grid_end_line(grid);
}

static void print_sheet(FILE *out, const Sheet *sheet, const Style *style) {
    AUTO_CLEAR(grid_clear) Grid grid = {};
    add_headings(&grid, sheet, false);
    if (sheet->columns.items->subtitle)
        add_headings(&grid, sheet, true);
    FOREACH (band, &sheet->bands) {
        grid_add(&grid, TINT_NONE, band->title);
        if (sheet->zones)
            grid_add(&grid, TINT_NONE, band->zone);
        if (sheet->remarks)
            grid_add(&grid, TINT_WARNING, band->remark);
        for (size_t i = 0; i < sheet->columns.count; i++) {
            AUTO_FREE char *text = tile_text(&band->tiles[i]);
            grid_add(&grid, tile_mark(&band->tiles[i]).tint, text);
        }
        grid_end_line(&grid);
    }
    fputc('\n', out);
    tint_print(out, TINT_STRONG, style->colour, sheet->title);
    fputc('\n', out);
    grid_print(out, &grid, style->colour);
}

static void print_text(FILE *out, const Overview *overview, const Style *style) {
    AUTO_CLEAR(sheets_clear) Sheets sheets =
        sheets_make(overview, style->format == FORMAT_WIDE ? &wide_room : &table_room);
    render_heading(out, &overview->report);
    FOREACH (sheet, &sheets)
        print_sheet(out, sheet, style);
    render_findings(out, &overview->report, style);
    render_notices(out, &overview->report, style);
}

/* Panels are numbered in reading order, by the map and again by the panels that follow it. */
static void print_tile(FILE *out, const Tile *tile, bool dense, size_t *panels) {
    if (!tile->worst) {
        fputs("<td>", out);
        return;
    }
    AUTO_FREE char *text = tile_text(tile);
    Mark mark = tile_mark(tile);
    html_print(out, "<td class=\"tile %s%s\"><a href=#c%zu title=\"%s\">%s</a>",
               html_class(mark.tint), tile->as_bad == tile->edges.count ? " all" : "", (*panels)++,
               text, dense ? mark.sign : text);
}

static void print_map(FILE *out, const Sheet *sheet, size_t panels) {
    bool dense = sheet->peers && sheet->columns.count > MOST_SPELT_PEERS;
    html_print(out, "<div class=scroll><table class=\"heat%s\"><thead><tr><th>%s",
               dense ? " dense" : "", sheet->peers ? "From ↓ to →" : "Node");
    fprintf(out, "%s%s", sheet->zones ? "<th>Zone" : "", sheet->remarks ? "<th>Report" : "");
    FOREACH (column, &sheet->columns)
        html_print(out, "<th class=peer scope=col>%s<small>%s</small>", column->title,
                   column->subtitle);
    fputs("<tbody>\n", out);
    FOREACH (band, &sheet->bands) {
        AUTO_FREE char *list = host_set_list(&band->nodes);
        html_print(out, "<tr><th class=name scope=row title=\"%s\">%s", list, band->title);
        if (sheet->zones)
            html_print(out, "<td>%s", band->zone);
        if (sheet->remarks)
            html_print(out, "<td class=warn>%s", band->remark);
        for (size_t i = 0; i < sheet->columns.count; i++)
            print_tile(out, &band->tiles[i], dense, &panels);
        fputc('\n', out);
    }
    fputs("</table></div>\n", out);
}

static void print_paths(FILE *out, const Tile *tile) {
    size_t shown = 0;
    for (Status status = STATUS_COUNT; status-- > 0;)
        FOREACH (edge, &tile->edges)
            if ((*edge)->row->verdict.status == status && shown++ < MOST_PATHS)
                html_row(out, (*edge)->row);
    if (shown > MOST_PATHS)
        html_print(out, "<p>%zu more paths are in <code>-o json</code>.</p>\n", shown - MOST_PATHS);
}

static void print_panels(FILE *out, const Sheet *sheet, size_t *panels) {
    FOREACH (band, &sheet->bands) {
        AUTO_FREE char *list = host_set_list(&band->nodes);
        FOREACH (column, &sheet->columns) {
            const Tile *tile = &band->tiles[column - sheet->columns.items];
            if (!tile->worst)
                continue;
            AUTO_FREE char *title = text_format(
                "%s%s%s%s · %s%s", list, band->remark ? " (" : "", band->remark ? band->remark : "",
                band->remark ? ")" : "", sheet->peers ? "to " : "", column->title);
            html_begin_panel(out, "c", (*panels)++, title);
            print_paths(out, tile);
            html_end_panel(out);
        }
    }
}

static void print_page(FILE *out, const Overview *overview) {
    AUTO_CLEAR(sheets_clear) Sheets sheets = sheets_make(overview, &page_room);
    size_t panels = 0;
    html_begin(out, &overview->report);
    FOREACH (sheet, &sheets) {
        html_print(out, "<h2>%s</h2>\n", sheet->title);
        if (sheet == sheets.items)
            fputs("<p class=faint>A cell opens into its evidence. ✓ works · ! degraded · ✗ failed "
                  "· ? incomplete · an empty cell was not probed.</p>\n",
                  out);
        print_map(out, sheet, panels);
        print_panels(out, sheet, &panels);
    }
    html_end(out);
}

void overview_render(FILE *out, const Overview *overview, const Style *style) {
    if (style->format == FORMAT_JSON)
        render_json(out, &overview->report);
    else if (style->format == FORMAT_HTML)
        print_page(out, overview);
    else
        print_text(out, overview, style);
}
