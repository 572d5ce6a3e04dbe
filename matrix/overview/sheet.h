/* The matrix laid out for reading: nodes against targets, in a few sheets of related paths.
 * In a large cluster, nodes that fare alike share a line and the outliers come first. */
#pragma once

#include "matrix/overview/names.h"

/* How much a format has room for. */
typedef struct Room {
    size_t lines;   /* with more nodes than this, they are grouped */
    size_t targets; /* with more of one kind, they share a column */
    size_t peers;   /* with more nodes, the columns between nodes are zones */
} Room;

/* The paths of one line and column. */
typedef struct Tile {
    Edges edges;
    const Edge *worst; /* null if there are none */
    size_t as_bad;     /* how many have its status */
} Tile;

typedef struct Column {
    char *title;
    char *subtitle; /* may be null */
} Column;

typedef struct Band {
    HostSet nodes;
    char *title, *zone, *remark; /* the last two may be null */
    Tile *tiles;                 /* one for each column */
} Band;

typedef struct Sheet {
    const char *title;
    bool peers;          /* each column is a node */
    bool zones, remarks; /* some band has one */
    ARRAY(Column) columns;
    ARRAY(Band) bands;
} Sheet;

typedef ARRAY(Sheet) Sheets;

/* The overview is concluded, and outlives the result. */
Sheets sheets_make(const Overview *overview, const Room *room);
void sheets_clear(Sheets *sheets);

/* "✓ 4 ms", "✓ all 10", "✗ 2 of 10 host-silent"; the caller frees it. */
char *tile_text(const Tile *tile);
Mark tile_mark(const Tile *tile);
