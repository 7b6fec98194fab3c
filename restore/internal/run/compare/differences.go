package compare

import (
	"cmp"
	"context"
	"strings"
)

// findDifferences counts the rows of some units that are missing, added and changed.
func (c *comparison) findDifferences(ctx context.Context, units []*unit) error {
	suspects := newPile(c.Memory / 4)
	defer suspects.close()
	if err := c.gatherSuspects(ctx, units, suspects); err != nil {
		return err
	}
	byKey := newPile(c.Memory / 4)
	defer byKey.close()
	reader := &rereader{comparison: c, into: byKey}
	err := suspects.each(ctx, func(l label, count int64, row []byte) error { return reader.add(ctx, c.units[l.unit], count, row) })
	if err != nil {
		return err
	}
	if err := reader.flush(ctx); err != nil {
		return err
	}
	m := newMatcher(c)
	return cmp.Or(byKey.each(ctx, m.add), m.finish())
}

func (c *comparison) gatherSuspects(ctx context.Context, units []*unit, suspects *pile) error {
	before := map[*unit][2]tally{}
	for _, u := range units {
		before[u] = [2]tally{u.dump, u.live}
	}
	err := c.readBothSides(ctx, units, nil, func(u *unit, from side, row []byte, d digest) error {
		if u.bucketOf(d).Load() == 0 {
			return nil
		}
		return suspects.add(label{unit: uint32(u.number), key: d}, int64(from), row)
	})
	for _, u := range units {
		if before[u] != [2]tally{u.dump, u.live} {
			u.fail("its rows changed between two readings") // as those of a foreign table can
		}
	}
	return err
}

// surplus is a row that one side has more often than the other.
type surplus struct {
	count int64
	row   []byte
}

// matcher takes rows in the order of their keys. At least one side has each key only once,
// so a row needs to wait only until the next of its own side.
type matcher struct {
	*comparison
	out *rowWriter

	current    label
	dump, live surplus
}

func newMatcher(c *comparison) *matcher { return &matcher{comparison: c, out: newRowWriter(c)} }

func (m *matcher) add(l label, count int64, row []byte) error {
	if l.row = (digest{}); l != m.current {
		m.settle()
		m.current = l
	}
	waiting := &m.dump
	if count < 0 {
		waiting, count = &m.live, -count
	}
	if waiting.count > 0 {
		m.settle()
	}
	*waiting = surplus{count, append(waiting.row[:0], row...)}
	if pairs := min(m.dump.count, m.live.count); pairs > 0 {
		m.note(Changed, pairs, m.dump.row, m.live.row)
		m.dump.count, m.live.count = m.dump.count-pairs, m.live.count-pairs
	}
	return m.out.err
}

// settle gives up on the row that waits.
func (m *matcher) settle() {
	m.note(Missing, m.dump.count, m.dump.row, nil)
	m.note(Added, m.live.count, nil, m.live.row)
	m.dump.count, m.live.count = 0, 0
}

// maxExamples is how many large objects are named in the report.
const maxExamples = 10

func (m *matcher) note(verdict Verdict, count int64, dump, live []byte) {
	u := m.units[m.current.unit]
	if count == 0 || u.failure != "" {
		return
	}
	u.found[verdict] += count
	if u.isLargeObjects && len(u.examples) < maxExamples {
		oid, _, _ := strings.Cut(cmp.Or(string(dump), string(live)), "\t")
		u.examples = append(u.examples, oid+" "+string(verdict))
	}
	m.out.write(u, verdict, count, dump, live)
}

func (m *matcher) finish() error {
	m.settle()
	return m.out.flush()
}
