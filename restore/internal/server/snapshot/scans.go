package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func (s *Snapshot) spell(r *Relation) string { return s.Encoding.Qualified(r.Name.Schema, r.Name.Name) }

// TableScan reads some columns of a table, and with family also of its children. Those on other servers are left out, as in a dump.
func (s *Snapshot) TableScan(table *Relation, columns []string, family bool) Scan {
	list := make([]string, len(columns))
	for i, name := range columns {
		list[i] = s.Encoding.Ident(name)
	}
	members, isForeign := []*Relation{table}, func(r *Relation) bool { return r.Kind == Foreign }
	if family {
		members = table.Family()
	}
	// A query of the parent needs no privileges on its children.
	named, only := members[:1], "ONLY "
	if family && slices.ContainsFunc(members[1:], isForeign) {
		named = slices.DeleteFunc(slices.Clone(members), isForeign)
	} else if family {
		only = ""
	}
	var queries, stale, oids []string
	for _, r := range named {
		queries = append(queries, fmt.Sprintf("(SELECT %s FROM %s%s %s\n)", strings.Join(list, ", "), only, s.spell(r), r.condition))
		stale = append(stale, fmt.Sprintf("%s::regclass <> %s::oid", sqltext.ByteLiteral(s.spell(r)), r.oid))
	}
	for _, r := range members {
		oids = append(oids, r.oid)
	}
	// pg_class is read in the snapshot, and the functions tell of the present.
	all := "'{" + strings.Join(oids, ",") + "}'::oid[]"
	stale = append(stale, "EXISTS (SELECT FROM pg_class WHERE oid = ANY ("+all+") AND relfilenode <> 0 AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid))")
	if family && table.Kind == Partitioned {
		stale = append(stale, s.Conns[0].since(120000, fmt.Sprintf("(SELECT NOT (array_agg(relid::oid) @> %s AND count(*) = %d) FROM pg_partition_tree(%s))", all, len(oids), table.oid), "false"))
	}
	return Scan{sql: strings.Join(queries, " UNION ALL "), stale: "SELECT WHERE " + strings.Join(stale, " OR ")}
}

// FirstRow ends a scan after one.
func (scan Scan) FirstRow() Scan {
	scan.sql += " LIMIT 1"
	return scan
}

// ObjectPiece is how much of a large object is read at once. Its digest is the MD5 of the
// last piece's digest in hexadecimal and the next piece, up to the first piece that is short.
const ObjectPiece = 1 << 20

// ObjectScan gives each large object's OID, and with contents also its size and its digest.
func ObjectScan(contents bool) Scan {
	if !contents {
		return Scan{sql: "SELECT oid FROM pg_largeobject_metadata"}
	}
	return Scan{sql: fmt.Sprintf(`SELECT m.oid, size, digest FROM pg_largeobject_metadata m, LATERAL (
	WITH RECURSIVE so_far(size, goes_on, digest) AS (
		SELECT 0::int8, true, ''::text
		UNION ALL SELECT size + length(piece), length(piece) = %[1]d, md5(digest::bytea || piece) FROM so_far, LATERAL (SELECT lo_get(m.oid, size, %[1]d) OFFSET 0) next(piece) WHERE goes_on)
	SELECT size, digest FROM so_far WHERE NOT goes_on) whole`, ObjectPiece)}
}

// TryObjects returns a Refusal if the role may not read every large object.
func (c *Conn) TryObjects(ctx context.Context) error {
	_, err := c.Query(ctx, "SELECT count(lo_get(oid, 0, 0)) FROM pg_largeobject_metadata")
	return err
}

// Position is where a sequence stands.
type Position struct {
	Value int64
	// Called says that Value has been handed out.
	Called bool
}

// SequencePosition is that of the present, since no snapshot covers a sequence.
func (s *Snapshot) SequencePosition(ctx context.Context, sequence *Relation) (_ Position, increment int64, err error) {
	c := s.Conns[0]
	step := c.since(100000, "(SELECT seqincrement FROM pg_sequence WHERE seqrelid = "+sequence.oid+")", "increment_by")
	rows, err := c.Query(ctx, "SELECT last_value, is_called, "+step+" FROM "+s.spell(sequence))
	if err != nil {
		return Position{}, 0, err
	}
	value, _ := strconv.ParseInt(rows[0][0], 10, 64)
	increment, err = strconv.ParseInt(rows[0][2], 10, 64)
	return Position{value, rows[0][1] == "t"}, increment, err
}
