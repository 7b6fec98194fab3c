package copytext

import (
	"regexp"
	"sort"
	"strconv"
	"strings"
)

// Lines maps the lines of one COPY stream, which got only some of a table's
// pieces, back to lines of the whole table.
type Lines struct {
	sent  int64
	jumps []jump
}

// jump says that from stream row `from` on, the table is `ahead` rows further.
type jump struct{ from, ahead int64 }

// Add records the next piece of the stream.
func (l *Lines) Add(p Piece) {
	ahead := p.FirstRow - l.sent
	if len(l.jumps) == 0 || l.jumps[len(l.jumps)-1].ahead != ahead {
		l.jumps = append(l.jumps, jump{l.sent, ahead})
	}
	l.sent += p.Rows
}

// Sent returns the rows of all pieces added.
func (l *Lines) Sent() int64 { return l.sent }

var number = regexp.MustCompile(`[0-9]+`)

// Renumber rewrites the line in the context of a COPY error, and returns that
// line, or 0 if the context has none. The words around the number are in the
// server's language, so it is the first one after the table's name.
func (l *Lines) Renumber(context, table string) (string, int64) {
	start := strings.LastIndex(context, "\nCOPY "+table) + 1
	if strings.HasPrefix(context[start:], "COPY ") {
		start += len("COPY ")
	}
	name := strings.Index(context[start:], table)
	if name < 0 {
		return context, 0
	}
	start += name + len(table)
	at := number.FindStringIndex(context[start:])
	if at == nil {
		return context, 0
	}
	line, err := strconv.ParseInt(context[start+at[0]:start+at[1]], 10, 64)
	if err != nil {
		return context, 0
	}
	if i := sort.Search(len(l.jumps), func(i int) bool { return l.jumps[i].from >= line }); i > 0 {
		line += l.jumps[i-1].ahead
	}
	return context[:start+at[0]] + strconv.FormatInt(line, 10) + context[start+at[1]:], line
}
