// Package readahead reads known ranges of files ahead of their consumers, in
// large windows, within a fixed amount of memory.
//
// The caller queues extents in the order in which it expects to need them, and
// gets a [Cursor] for each. Extents that lie close together share a read, gap
// and all; a long gap is skipped, and a long extent takes several reads:
//
//	extents   [ A ]..[ B ]................[ C                      ]
//	reads     [ 1        ]                [2][ 3 ][ 4      ][ 5    ]
//	               ^ absorbed  ^ skipped
//
// The order is only a forecast: cursors may be read in any order, at the same
// time, or not at all. Reads start small and grow as bytes are really used, so
// an extent that is abandoned early wastes little.
//
// All windows come from one arena, and are lent to consumers without a copy.
// A quarter of it may hold the beginnings of extents that nobody has started
// on; the cursors being read share the rest evenly. A cursor never waits for
// another. If it needs bytes and the arena is full, it evicts what was only
// prefetched; if stalled consumers have borrowed everything, it reads into 64
// KiB of its own. That is the only way in which the budget is exceeded.
//
// Through the page cache, the advice suits the extent. A long one is read in
// order on a descriptor of its own, and the kernel reads ahead of it. For what
// the kernel cannot guess, its readahead is off and the next windows are
// announced. For large inputs the pages brought in are released again. In direct
// mode the cache is not involved.
//
// A [File] comes from a path, from an open file or from a [Source]. For a
// source, each window is one call of its ReadRange, on a goroutine of its own.
package readahead
