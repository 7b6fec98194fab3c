package plain

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// signs is what a script has shown of whether it is whole.
type signs struct {
	hasStatement bool
	// dumps and clusters count the opening comments that await their closing one.
	dumps, clusters int
	// interrupted is the line of the first opening comment that came while another still waited.
	interrupted int64
	// rule says that the latest element is the bare comment that pg_dump puts above its
	// titles, and partTitle that it is the start of a title under such a rule.
	rule, partTitle bool
}

// InDump reports whether the place that has been reached lies in pg_dump's
// output, which says where it ends. Any other script may end anywhere.
func (r *Reader) InDump() bool {
	return r.signs.dumps+r.signs.clusters > 0 || r.script.Restricted() > 0
}

// InOpenTable reports whether an entry stands among INSERT statements whose end has not been seen.
func (r *Reader) InOpenTable(e *Entry) bool { return e.Table != nil && e.Table == r.table }

// checkWhole sees each element once, and fails at one that shows a cut.
func (r *Reader) checkWhole(e *psql.Element) error {
	s := &r.signs
	afterRule := s.rule
	s.rule, s.partTitle = false, false
	switch e.Kind {
	case psql.SQL:
		if e.Unterminated && string(e.Text) == "-" {
			return psql.Cut(e.Line, "inside the two hyphens that start a comment")
		}
		s.hasStatement = true
		if r.InDump() && (e.Unterminated || runsIntoOpening(r.script.Dialect(), e.Text)) {
			return psql.Cut(e.Line, "inside the statement that starts here")
		}
	case psql.Comment:
		text := string(commentText(e.Text))
		s.rule = text == "--"
		s.partTitle = afterRule && !s.rule && (strings.HasPrefix(dumpOpening, text) || strings.HasPrefix(clusterOpening, text))
		s.count(text, e.Line)
		if s.interrupted == e.Line && r.table != nil {
			return s.interruption()
		}
	}
	return nil
}

// count pairs opening comments with closing ones. A whole dump may have been pasted into another.
func (s *signs) count(comment string, line int64) {
	if s.interrupted == 0 && (comment == dumpOpening && s.dumps > 0 || comment == clusterOpening && s.dumps+s.clusters > 0) {
		s.interrupted = line
	}
	switch comment {
	case dumpOpening:
		s.dumps++
	case clusterOpening:
		s.clusters++
	case dumpClosing:
		s.dumps = max(s.dumps-1, 0)
	case clusterClosing:
		s.clusters = max(s.clusters-1, 0)
	}
	if s.dumps+s.clusters == 0 {
		s.interrupted = 0
	}
}

func (s *signs) interruption() error {
	return psql.Cut(s.interrupted, `here, where another dump begins, without the comment "PostgreSQL database dump complete"`)
}

// runsIntoOpening reports whether a statement holds the start of another dump, as one does that was cut.
func runsIntoOpening(d sqltext.Dialect, statement []byte) bool {
	if !bytes.Contains(statement, []byte("-- PostgreSQL database ")) { // spares the lexer nearly all
		return false
	}
	for token := range d.Tokens(string(statement)) {
		if text := string(commentText(statement[token.Start:token.End])); text == dumpOpening || text == clusterOpening {
			return true
		}
	}
	return false
}

// titleWatch looks for the start of another dump among a table's rows. In a
// table of one column its lines fit, up to the end marker of its own first COPY.
type titleWatch struct {
	tail []byte
	open int
}

// feed takes the next piece, and returns how many dumps have begun and not ended.
func (w *titleWatch) feed(piece []byte) int {
	const opening, closing = "--\n" + dumpOpening + "\n--\n\n", "--\n" + dumpClosing + "\n--\n\n"
	count := func(text []byte) int { return bytes.Count(text, []byte(opening)) - bytes.Count(text, []byte(closing)) }
	start := piece[:min(len(piece), len(closing))]
	seam := append(w.tail, start...)
	w.open += count(piece) + count(seam) - count(w.tail) - count(start)
	if len(start) < len(piece) {
		seam = piece
	}
	w.tail = append(w.tail[:0], seam[max(len(seam)-len(closing), 0):]...)
	return w.open
}

// headerWatch looks for the header of other data among a table's rows, which shows that their end marker is lost.
type headerWatch struct{ tail []byte }

// feed takes the next piece, and reports whether it completes one.
func (w *headerWatch) feed(piece []byte) bool {
	const header = "-- Data for Name: "
	seam := append(w.tail, piece[:min(len(piece), len(header))]...)
	found := bytes.Contains(seam, []byte("\n"+header)) || bytes.Contains(piece, []byte("\n"+header))
	if len(piece) > len(header) {
		seam = piece
	}
	w.tail = append(w.tail[:0], seam[max(len(seam)-len(header), 0):]...)
	return found
}

// checkEnd fails if the script must not end where it does.
func (r *Reader) checkEnd() error {
	s := &r.signs
	_, line := r.script.Position()
	switch restricted := r.script.Restricted(); {
	case s.interrupted > 0:
		return s.interruption()
	case s.dumps > 0 && r.unheaded > 0 && restricted == 0:
		return psql.CutOrEdited(line, `here, without the comment "PostgreSQL database dump complete"`, dumpClosing)
	case s.dumps > 0:
		return psql.Cut(line, `here, without the comment "PostgreSQL database dump complete"`)
	case s.clusters > 0:
		return psql.Cut(line, `here, without the comment "PostgreSQL database cluster dump complete"`)
	case restricted > 0:
		return psql.Cut(line, fmt.Sprintf(`here, without an \unrestrict for line %d`, restricted))
	case s.partTitle:
		return psql.Cut(line, "here, inside pg_dump's opening comment")
	case !s.hasStatement:
		return diag.Damagef("the script holds no SQL statement; check that pg_dump succeeded and that the file was copied whole")
	}
	return nil
}
