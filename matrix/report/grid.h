/* Text in aligned columns, escaped for the terminal. */
#pragma once

#include "prober/base/text.h"

typedef enum Tint {
    TINT_NONE,
    TINT_GOOD,
    TINT_WARNING,
    TINT_BAD,
    TINT_FAINT,
    TINT_STRONG,
} Tint;

typedef struct Cell {
    char *text;
    Tint tint;
    bool ends_line;
} Cell;

/* Cells in reading order. A zeroed Grid is empty. */
typedef ARRAY(Cell) Grid;

/* Null is an empty cell. */
void grid_add(Grid *grid, Tint tint, const char *text);
void grid_end_line(Grid *grid);
/* A line of headings, from a list separated by commas. */
void grid_add_headings(Grid *grid, const char *headings);
void grid_print(FILE *out, const Grid *grid, bool colour);
void grid_clear(Grid *grid);

/* Prints text that is already escaped. */
void tint_print(FILE *out, Tint tint, bool colour, const char *text);
