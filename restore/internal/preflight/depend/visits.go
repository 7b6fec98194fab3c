package depend

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Recreation is a database that a script drops, and then creates.
type Recreation struct {
	Name   string
	Create psql.Sent
	// Options are those of Create.
	Options map[string]string
	// FromInside says that the drop is sent on a connection to that very database.
	FromInside bool
	// Unaided says that nothing in the script can make way for the drop.
	Unaided bool
	// OtherRole says that the script may have changed its role, or that role's rights.
	OtherRole bool
}

// Visit is the statements that one database gets, in its lifetime.
type Visit struct {
	Statements []psql.Sent
	// Recreated is set if the database takes the place of another. New says that the script creates it.
	Recreated *Recreation
	New       bool
}

// Itinerary is a script, sorted by database.
type Itinerary struct {
	Recreations []*Recreation
	Visits      []*Visit
	// Provided holds the names of the roles, tablespaces and databases that the script may make.
	Provided map[string]bool
}

// Split sorts the statements of a script that starts in the database named.
func Split(statements []psql.Sent, start string) Itinerary {
	s := splitter{Itinerary: Itinerary{Provided: map[string]bool{}}, start: start, visits: map[string]*Visit{}, dropped: map[string]*Recreation{}}
	for _, st := range statements {
		s.add(st)
	}
	for _, visit := range s.Visits {
		if len(visit.Statements) > 0 && len(s.tablespaces) > 0 { // all databases share them
			visit.Statements = slices.Concat(s.tablespaces, visit.Statements)
		}
	}
	return s.Itinerary
}

type splitter struct {
	Itinerary

	start            string
	visits           map[string]*Visit      // the latest to each database
	dropped          map[string]*Recreation // and not yet created
	tablespaces      []psql.Sent
	aided, otherRole bool
}

func (s *splitter) add(st psql.Sent) {
	database := cmp.Or(st.Database, s.start)
	if s.visits[database] == nil {
		s.begin(database, &Visit{})
	}
	s.visits[database].Statements = append(s.visits[database].Statements, st)
	switch sum := stmt.Summarize(st.Dialect, st.SQL, ""); sum.Verb {
	case "drop":
		if drop, _ := stmt.ParseDrop(st.Dialect, st.SQL); drop.Type == "DATABASE" && len(drop.Names) == 1 {
			name := drop.Names[0].Name
			s.dropped[name] = &Recreation{Name: name, FromInside: name == database, Unaided: !s.aided && !drop.Force}
		}
	case "create":
		s.create(st, sum.Type, sum.Name.Name)
	default:
		s.aided = true
		if sum.Verb == "do" || sum.Verb == "set" || sum.Action == stmt.Rename {
			for word := range stmt.Words(st.Dialect, st.SQL) {
				s.Provided[word] = true
				s.otherRole = s.otherRole || word == "role" || word == "authorization"
			}
		}
	}
}

func (s *splitter) begin(database string, visit *Visit) {
	s.visits[database], s.Visits = visit, append(s.Visits, visit)
}

func (s *splitter) create(st psql.Sent, objectType, name string) {
	switch objectType {
	case "ROLE", "USER", "GROUP":
	case "TABLESPACE":
		s.tablespaces = append(s.tablespaces, st)
	case "DATABASE":
		recreation := s.dropped[name]
		delete(s.dropped, name)
		if recreation != nil {
			recreation.Create, recreation.Options, recreation.OtherRole = st, stmt.Options(st.Dialect, st.SQL), s.otherRole || st.OtherRole
			s.Recreations = append(s.Recreations, recreation)
		}
		s.begin(name, &Visit{Recreated: recreation, New: true})
	default:
		return
	}
	s.Provided[name] = true
}

// MayLoseTables reports whether the visit creates or fills a table after something that may have dropped or emptied its like,
// or has both such a statement and one that may give a table the name of another.
func (v *Visit) MayLoseTables() bool {
	var finder stmt.DropFinder
	dropped, moved := v.Recreated != nil, false
	for _, st := range v.Statements {
		verb := stmt.Verb(st.Dialect, st.SQL)
		moved = moved || verb == "alter" && stmt.Overwrites(st.Dialect, st.SQL)
		if !dropped {
			dropped = !v.New && finder.Drops(st.Dialect, st.SQL)
		} else if creation, ok := stmt.ParseCreate(st.Dialect, st.SQL); ok && creation.Type == "TABLE" || verb == "insert" || verb == "copy" {
			return true
		}
	}
	return dropped && moved
}
