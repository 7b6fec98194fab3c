package compare

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
)

// rowUser is lent each row in its unit's shape, from any goroutine. Its error ends the comparison.
type rowUser func(u *unit, from side, row []byte, d digest) error

// readBothSides also sets the units' tallies, and fails those that cannot be read. It judges the statements of ownSQL on the way.
func (c *comparison) readBothSides(ctx context.Context, units []*unit, ownSQL []*selection.Item, use rowUser) error {
	units = slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.failure != "" })
	slices.SortStableFunc(units, func(a, b *unit) int { return cmp.Compare(b.bytes, a.bytes) })
	queue := make(chan *unit, len(units))
	for _, u := range units {
		u.dump, u.live = tally{}, tally{}
		queue <- u
	}
	close(queue)
	readers, ctx := errgroup.WithContext(ctx)
	readers.Go(func() error { return c.readDump(ctx, units, ownSQL, use) })
	for _, conn := range c.snapshot.Conns {
		readers.Go(func() error {
			for u := range queue {
				if err := c.readLive(ctx, conn, u, use); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return readers.Wait()
}

// stream is one side's rows of a unit, or some of them.
type stream struct {
	*shaper
	unit  *unit
	from  side
	seeds seeds
	// isForeign says that the same bytes mean other characters than in the database.
	isForeign bool
	use       rowUser
	tally     tally
	// fatal is the error of use.
	fatal error
}

func (s *stream) add(row []byte) error {
	row, err := s.shape(row)
	if err != nil {
		return err
	}
	d := s.seeds.digestOf(row)
	if s.isForeign && !value.IsASCII(row) {
		d[0], d[1] = ^d[0], ^d[1] // it equals no live row until the server has converted it
	}
	s.tally.add(tally{1, d})
	s.fatal = s.use(s.unit, s.from, row, d)
	return s.fatal
}

func (s *stream) close() {
	u := s.unit
	u.mu.Lock()
	defer u.mu.Unlock()
	if s.from == inDump {
		u.dump.add(s.tally)
	} else {
		u.live.add(s.tally)
	}
}

func (c *comparison) readLive(ctx context.Context, conn *snapshot.Conn, u *unit, use rowUser) error {
	s := &stream{shaper: newShaper(u, u.inOrder(), c.snapshot.Encoding), unit: u, from: inDatabase, seeds: c.seeds, use: use}
	defer s.close()
	return c.excuse(u, conn.Rows(ctx, u.scan, s.add))
}

// excuse fails a unit for which the server has refused a query. It returns any other error.
func (c *comparison) excuse(u *unit, err error) error {
	if refusal, refused := errors.AsType[*snapshot.Refusal](err); refused {
		u.fail(c.toUTF8(refusal.Message))
		return nil
	}
	return err
}

func (c *comparison) readDump(ctx context.Context, units []*unit, ownSQL []*selection.Item, use rowUser) error {
	type owned struct {
		*unit
		load
	}
	items, owners := slices.Clone(ownSQL), map[int]owned{}
	for _, u := range units {
		for _, l := range u.loads {
			items, owners[l.item.DumpID] = append(items, l.item), owned{u, l}
		}
	}
	if len(items) == 0 { // to ReadAhead, that would mean all
		return nil
	}
	known, err := c.Dump.ReadAhead(ctx, items, func(a *input.Archive, items []*selection.Item) error {
		err := source.EachStream(ctx, a, items, c.Jobs, func(ctx context.Context, it *selection.Item) error {
			owner, isRows := owners[it.DumpID]
			if !isRows {
				return source.WithData(ctx, a, it, func(data copytext.Source) error { return c.readOwnSQL(it, data) })
			}
			return c.readLoad(ctx, a, it, owner.unit, owner.load, use)
		})
		return cmp.Or(err, a.WrapperDamage())
	})
	return cmp.Or(err, known.Damage)
}

// readLoad takes damage for a failure of its unit alone.
func (c *comparison) readLoad(ctx context.Context, a *input.Archive, it *selection.Item, u *unit, l load, use rowUser) (err error) {
	s := &stream{shaper: newShaper(u, l, u.encoding), unit: u, from: inDump, seeds: c.seeds, isForeign: c.converts(u.encoding), use: use}
	defer s.close()
	if u.isLargeObjects {
		err = readLargeObjects(ctx, a, it, s.add)
	} else {
		err = source.WithData(ctx, a, it, func(data copytext.Source) error { return eachRow(data, s.add) })
	}
	if s.fatal == nil && (errors.Is(err, diag.ErrDamaged) || errors.Is(err, errMalformed)) {
		u.fail(u.encoding.ToUTF8(err.Error()))
		return nil
	}
	return err
}

func eachRow(data copytext.Source, use func(row []byte) error) error {
	for rows := copytext.NewRows(data); ; {
		row, err := rows.Next()
		if err == nil {
			err = use(row)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
