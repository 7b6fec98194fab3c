package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
)

// compareSequences reports those that would hand out a value again. One that is ahead has merely been used.
func (c *comparison) compareSequences(ctx context.Context) error {
	missing := objects.Set{}
	for _, s := range c.outline.sequences {
		c.examined = true
		live := c.catalog[s.name]
		if live == nil || live.Kind != snapshot.Sequence {
			missing[s.name] = true
			continue
		}
		value, err := strconv.ParseInt(s.value.Value, 10, 64)
		if err != nil {
			continue
		}
		position, increment, err := c.snapshot.SequencePosition(ctx, live)
		if refusal, refused := errors.AsType[*snapshot.Refusal](err); refused {
			c.reportRelation("sequence", s.name, NotCompared, refusal.Message)
			continue
		} else if err != nil {
			return err
		}
		own, dumped := nextValue(position, increment), nextValue(snapshot.Position{Value: value, Called: s.value.Called}, increment)
		if own.Cmp(dumped)*cmp.Compare(increment, 0) < 0 {
			c.reportRelation("sequence", s.name, Behind, fmt.Sprintf("its next value is %v, and the dump's %v", own, dumped))
		}
	}
	for name := range missing {
		c.reportRelation("sequence", name, Missing, "")
	}
	return nil
}

// nextValue may lie beyond what a bigint holds.
func nextValue(p snapshot.Position, increment int64) *big.Int {
	next := big.NewInt(p.Value)
	if p.Called {
		next.Add(next, big.NewInt(increment))
	}
	return next
}
