#include "matrix/report/grid.h"

enum {
    MOST_COLUMNS = 24,
    GAP = 2,
    /* A longer cell pushes its own line to the right, not every line. */
    WIDEST_COLUMN = 80,
};

void tint_print(FILE *out, Tint tint, bool colour, const char *text) {
    static const char *const codes[] = {
        [TINT_GOOD] = "32", [TINT_WARNING] = "33", [TINT_BAD] = "1;31",
        [TINT_FAINT] = "2", [TINT_STRONG] = "1",
    };
    if (colour && tint && *text)
        fprintf(out, "\033[%sm%s\033[0m", codes[tint], text);
    else
        fputs(text, out);
}

void grid_add(Grid *grid, Tint tint, const char *text) {
    char *escaped = text ? text_escape(text, strlen(text)) : xstrdup("");
    ARRAY_PUSH(grid, ((Cell){.text = escaped, .tint = tint}));
}

void grid_end_line(Grid *grid) {
    grid->items[grid->count - 1].ends_line = true;
}

void grid_add_headings(Grid *grid, const char *headings) {
    AUTO_CLEAR(lines_clear) Lines names = lines_split(headings, ",");
    FOREACH (name, &names)
        grid_add(grid, TINT_FAINT, *name);
    grid_end_line(grid);
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
}

static size_t column_after(const Cell *cell, size_t column) {
    return cell->ends_line ? 0 : column + (column + 1 < MOST_COLUMNS);
}

void grid_print(FILE *out, const Grid *grid, bool colour) {
    int widths[MOST_COLUMNS] = {}, owed = 0;
    size_t column = 0;
    FOREACH (cell, grid) {
        if (width_of(cell->text) > widths[column])
            widths[column] = width_of(cell->text);
        column = column_after(cell, column);
    }
    column = 0;
    FOREACH (cell, grid) {
        /* Spaces are owed until text follows them, so that no line ends in any. */
        if (*cell->text) {
            for (; owed; owed--)
                fputc(' ', out);
            tint_print(out, cell->tint, colour, cell->text);
        }
        owed += widths[column] - width_of(cell->text) + GAP;
        column = column_after(cell, column);
        if (cell->ends_line) {
            fputc('\n', out);
            owed = 0;
        }
    }
}

void grid_clear(Grid *grid) {
    FOREACH (cell, grid)
        free(cell->text);
    ARRAY_CLEAR(grid);
}
