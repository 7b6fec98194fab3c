// Package stream turns an archive's stored bytes into data. It knows nothing of
// files or of the table of contents.
//
// Stored bytes arrive in pieces of any size, lent by a window or a pipe. A
// custom archive wraps them in chunks, and most are compressed. Three layers
// undo that, each reading the one before:
//
//	Cursor           a position in the pieces of a Source
//	Block, Section   one stream: the chunks of a custom archive, or a file of a directory or tar
//	Decoder          runs the stream's codec, and ends cleanly only if the stream is whole
package stream
