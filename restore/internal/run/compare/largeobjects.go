package compare

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The large objects are a unit too. Each is one row, of its OID, its size and a digest.

func (c *comparison) addLargeObjects(ctx context.Context) error {
	s, all := &c.Select, c.outline.objectData
	wanted := slices.DeleteFunc(slices.Clone(all), func(it *selection.Item) bool { return !it.HasStream() })
	picksSome := s.UseList || len(s.Schemas)+len(s.Tables)+len(s.Indexes)+len(s.Functions)+len(s.Triggers) > 0
	if len(wanted) == 0 && (picksSome || !s.WantsRows()) {
		return nil
	}
	c.examined = true
	u := c.addUnit(&unit{
		name: sqltext.Name{Schema: "pg_catalog", Name: "pg_largeobject"}, columns: []column{{name: "oid"}, {name: "bytes"}, {name: "digest"}}, key: []int{0},
		isLargeObjects: true, isUndumped: !c.outline.hasData && c.outline.hasSchema,
	})
	if len(wanted) < len(all) {
		u.fail("the options select only some of them")
	}
	fields := len(u.columns)
	err := c.snapshot.Conns[0].TryObjects(ctx)
	refusal, unreadable := errors.AsType[*snapshot.Refusal](err)
	if unreadable {
		u.columns = u.columns[:1]
		u.unread = "their contents: " + c.toUTF8(refusal.Message)
	} else if err != nil {
		return err
	}
	u.scan = snapshot.ObjectScan(!unreadable)
	for _, it := range wanted {
		stored, _ := c.Dump.Input().Size(it.Entry)
		u.loads, u.bytes = append(u.loads, load{item: it, fields: fields, places: u.inOrder().places}), u.bytes+stored
	}
	return nil
}

// objectSum makes the row of one large object after another, as snapshot.ObjectScan does.
type objectSum struct {
	hash.Hash
	oid  uint32
	size int64
}

func (s *objectSum) start(oid uint32) {
	s.Reset()
	s.oid, s.size = oid, 0
}

func (s *objectSum) Write(content []byte) (int, error) {
	for rest := content; len(rest) > 0; {
		n, _ := s.Hash.Write(rest[:min(int64(len(rest)), snapshot.ObjectPiece-s.size%snapshot.ObjectPiece)]) // a hash does not fail
		if rest, s.size = rest[n:], s.size+int64(n); s.size%snapshot.ObjectPiece == 0 {
			soFar := s.Sum(nil)
			s.Reset()
			fmt.Fprintf(s.Hash, "%x", soFar)
		}
	}
	return len(content), nil
}

func (s *objectSum) row() []byte { return fmt.Appendf(nil, "%d\t%d\t%x", s.oid, s.size, s.Sum(nil)) }

func readLargeObjects(ctx context.Context, a *input.Archive, it *selection.Item, use func(row []byte) error) error {
	sum := &objectSum{Hash: md5.New()}
	if it.Text != nil {
		return source.WithData(ctx, a, it, func(data copytext.Source) error { return readWrittenObjects(it.Text.Data.Dialect, data, sum, use) })
	}
	objects, err := a.OpenLargeObjects(ctx, it.Entry)
	if err != nil {
		return err
	}
	defer func() { _ = objects.Close() }() // whatever matters was reported by reading
	for buffer := make([]byte, 32<<10); ; {
		oid, err := objects.NextObject()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		sum.start(oid)
		if _, err := io.CopyBuffer(sum, objects, buffer); err != nil {
			return err
		}
		if err := use(sum.row()); err != nil {
			return err
		}
	}
}

// readWrittenObjects follows the calls by which plain SQL fills them.
func readWrittenObjects(d sqltext.Dialect, data copytext.Source, sum *objectSum, use func(row []byte) error) error {
	follow := func(statement []byte) error {
		sql := string(statement)
		switch stmt.Summarize(d, sql, "").Call.Function {
		case "lo_open":
			for call := range stmt.Calls(d, sql) { // an old dump creates the object inside
				sum.start(call.OID())
			}
			return nil
		case "lo_close":
			return use(sum.row())
		case "lowrite":
			s := d.Scan(sql)
			s.Find(",")
			digits, isHex := strings.CutPrefix(s.Value(), `\x`)
			if content, err := hex.DecodeString(digits); isHex && err == nil {
				_, err = sum.Write(content)
				return err
			}
		}
		return diag.Damagef("the script writes them in another way than pg_dump 9 or later")
	}
	for splitter := d.NewSplitter(); ; {
		piece, err := data.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err = cmp.Or(err, splitter.Feed(piece, follow)); err != nil {
			return err
		}
	}
}
