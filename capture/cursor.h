/* A checked view of captured bytes. Wire data is read in no other way.
 *
 * A failed read yields zeros and leaves a fault that sticks, so a header is read field by field
 * and checked once. Bytes that were on the wire but not captured can be skipped, never read. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum Fault {
    FAULT_NONE,
    FAULT_CUT,     /* the capture kept too little of it */
    FAULT_INVALID, /* it contradicts itself */
} Fault;

typedef struct Cursor {
    const uint8_t *at;
    size_t size;    /* captured */
    size_t missing; /* on the wire after those */
    Fault fault;
    bool little_endian;
} Cursor;

static inline Cursor cursor_of(const void *bytes, size_t size) {
    return (Cursor){.at = bytes, .size = size};
}

/* Field by field, since reading whole what was just written in parts stalls the CPU. */
static inline Cursor cursor_copy(const Cursor *cursor) {
    return (Cursor){cursor->at, cursor->size, cursor->missing, cursor->fault,
                    cursor->little_endian};
}

/* What is left, captured or not. */
static inline size_t cursor_length(const Cursor *cursor) {
    return cursor->size + cursor->missing;
}

static inline void cursor_fail(Cursor *cursor, Fault fault) {
    if (!cursor->fault)
        cursor->fault = fault;
    cursor->size = cursor->missing = 0;
}

/* The next `size` bytes without moving on, or null. */
static inline const uint8_t *cursor_peek(const Cursor *cursor, size_t size) {
    return size <= cursor->size ? cursor->at : nullptr;
}

/* The next `size` bytes, or null. */
static inline const uint8_t *cursor_take(Cursor *cursor, size_t size) {
    const uint8_t *bytes = cursor->at;
    if (size > cursor->size) {
        cursor_fail(cursor, size <= cursor_length(cursor) ? FAULT_CUT : FAULT_INVALID);
        return nullptr;
    }
    cursor->at += size;
    cursor->size -= size;
    return bytes;
}

/* Moves past the next `length` bytes, and returns a view that cannot see beyond them. */
static inline Cursor cursor_child(Cursor *cursor, size_t length) {
    if (length > cursor_length(cursor)) {
        cursor_fail(cursor, FAULT_INVALID);
        return cursor_copy(cursor);
    }
    Cursor child = cursor_copy(cursor);
    child.size = length < cursor->size ? length : cursor->size;
    child.missing = length - child.size;
    cursor->at += child.size;
    cursor->size -= child.size;
    cursor->missing -= child.missing;
    return child;
}

static inline void cursor_skip(Cursor *cursor, size_t length) {
    if (length <= cursor->size)
        cursor_take(cursor, length);
    else
        cursor_child(cursor, length);
}

/* Takes a run of fields at once. The view has that size even after a fault, when it shows zeros,
 * so the compiler drops the checks of what is read from it. */
static inline Cursor cursor_fields(Cursor *cursor, uint8_t size) {
    static const uint8_t zeros[UINT8_MAX];
    const uint8_t *bytes = cursor_take(cursor, size);
    return (Cursor){
        .at = bytes ? bytes : zeros, .size = size, .little_endian = cursor->little_endian};
}

/* An unsigned number of one to four bytes. */
static inline uint32_t cursor_number(Cursor *cursor, uint8_t size) {
    uint32_t word = 0;
    memcpy(&word, cursor_fields(cursor, size).at, size);
    return cursor->little_endian ? le32toh(word) : be32toh(word) >> (32 - 8 * size);
}

static inline uint8_t cursor_u8(Cursor *cursor) {
    return (uint8_t)cursor_number(cursor, 1);
}

static inline uint16_t cursor_u16(Cursor *cursor) {
    return (uint16_t)cursor_number(cursor, 2);
}

static inline uint32_t cursor_u32(Cursor *cursor) {
    return cursor_number(cursor, 4);
}

/* A field that follows its own length, which takes `size` bytes. */
static inline Cursor cursor_prefixed(Cursor *cursor, uint8_t size) {
    return cursor_child(cursor, cursor_number(cursor, size));
}

/* The padding that brings `length` to a multiple of four. */
static inline size_t padding_after(size_t length) {
    return (4 - length % 4) % 4;
}
