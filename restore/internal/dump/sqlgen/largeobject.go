package sqlgen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

const (
	unlinkIfExists = "SELECT pg_catalog.lo_unlink(oid) FROM pg_catalog.pg_largeobject_metadata WHERE oid = '"
)

// LoadCreatesLargeObjects reports whether the archive is so old that nothing
// creates a large object before its contents are loaded.
func (g *Generator) LoadCreatesLargeObjects() bool { return g.version < archive.Version1_12 }

// DropBeforeLoad returns what --clean sends before a load creates a large object.
func (g *Generator) DropBeforeLoad(oid uint32) []Statement {
	if !g.opts.Clean || !g.LoadCreatesLargeObjects() {
		return nil
	}
	return []Statement{dropLargeObject(oid)}
}

// BeforeLargeObject returns what must run before an object is opened for
// writing: nothing, unless LoadCreatesLargeObjects.
func (g *Generator) BeforeLargeObject(oid uint32) []Statement {
	if !g.LoadCreatesLargeObjects() {
		return nil
	}
	create := Statement{SQL: fmt.Sprintf("SELECT pg_catalog.lo_create('%d');", oid), Kind: Definition}
	return append(g.DropBeforeLoad(oid), create)
}

func dropLargeObject(oid uint32) Statement {
	return Statement{SQL: unlinkIfExists + strconv.FormatUint(uint64(oid), 10) + "';\n", Kind: Drop}
}

// appendPerObject adds a statement for each OID of a BLOB METADATA entry.
func appendPerObject(out []Statement, group *archive.Entry, role Kind, before, after string) []Statement {
	start := len(out)
	for line := range strings.Lines(group.Defn) {
		if oid, whole := strings.CutSuffix(line, "\n"); whole {
			out = append(out, Statement{SQL: before + oid + after + ";", Kind: role, Actions: 1, PerObject: true})
		}
	}
	if len(out) > start {
		out[len(out)-1].LastObject = true
	}
	return out
}

// appendGroupGrants repeats each statement of an ACL, which is written for one
// large object, for every object of its group.
func (g *Generator) appendGroupGrants(out []Statement, acl *selection.Item) ([]Statement, error) {
	var group *selection.Item
	if len(acl.Dependencies) > 0 {
		group = g.sel.ByID(acl.Dependencies[0])
	}
	if group == nil || group.Kind != kind.BlobMetadata {
		return out, diag.Damagef("could not find the large objects that entry %d grants privileges on: the archive is damaged", acl.DumpID)
	}
	for s := g.dialect.Scan(acl.Defn); !s.Done(); {
		start := int(s.Token().Start)
		namesObject := s.Seek("LARGE", "OBJECT")
		oid := s.Token()
		if !s.Seek(";") {
			break
		}
		if namesObject && oid.Kind == sqltext.Number {
			out = appendPerObject(out, group.Entry, Definition, acl.Defn[start:oid.Start], acl.Defn[oid.End:s.Consumed()-len(";")])
		} else {
			// A switch to the grantor and back.
			out = append(out, Statement{SQL: acl.Defn[start:s.Consumed()], Kind: Definition})
		}
	}
	return out, nil
}
