// Package plain reads a plain SQL dump as a list of entries, like an archive's
// table of contents.
//
// pg_dump heads each entry with a comment that gives its name and type:
//
//	-- Name: orders; Type: TABLE; Schema: public; Owner: shop
//
// Users edit these files, so a header is only a claim. It counts between
// statements alone, as package psql finds them, and only for the statements
// that pg_dump writes under such a header. Any other SQL becomes an entry of
// unknown type, which keeps its place in the serial order. A script from another
// source consists of nothing else.
//
// An entry keeps its statements, and each statement the settings in force. Data
// is not kept. The Reader lends it as it passes, for a pipe, and notes its
// extent, for a file.
package plain
