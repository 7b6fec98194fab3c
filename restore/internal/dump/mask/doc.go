// Package mask replaces the values of some columns in COPY text, so that no server sees the real ones.
//
//	Mask      one rule for one column, as the user wrote it
//	Set       all of them, with the key, for one dump
//	Database  finds the entries whose rows they cover, and refuses what it cannot vouch for
//	rewriter  is left on each such entry, for whoever sends its rows
//
// A mask that is not applied is a leak. So all that is in doubt is refused: a name that matches
// nothing, a column whose type is unknown, and rows in any other form than pg_dump's COPY.
package mask
