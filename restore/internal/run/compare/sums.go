package compare

import (
	"context"
	"fmt"
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

// digest stands for some bytes. Its seeds are random, so no two rows can be made to share one.
type digest [2]uint64

type seeds [2]maphash.Seed

func newSeeds() seeds { return seeds{maphash.MakeSeed(), maphash.MakeSeed()} }

func (s seeds) digestOf(text []byte) digest {
	return digest{maphash.Bytes(s[0], text), maphash.Bytes(s[1], text)}
}

// tally sums up rows, whatever their order.
type tally struct {
	rows int64
	sum  digest
}

func (t *tally) add(other tally) {
	t.rows, t.sum[0], t.sum[1] = t.rows+other.rows, t.sum[0]+other.sum[0], t.sum[1]+other.sum[1]
}

// side is where a row comes from. It is also what the row counts for, so that one from each adds up to nothing.
type side int64

const (
	inDump     side = 1
	inDatabase side = -1
)

// bucketOf returns the sum that a row is part of.
func (u *unit) bucketOf(d digest) *atomic.Uint64 {
	index, _ := bits.Mul64(d[0], uint64(len(u.buckets)))
	return &u.buckets[index]
}

// shareBuckets gives each unit one for about every kilobyte, as far as the memory goes.
func (c *comparison) shareBuckets() {
	const bytesPerBucket, leastBytes, bucketBytes = 1 << 10, 256 << 10, 8
	var wanted float64
	for _, u := range c.units {
		wanted += float64(u.bytes+leastBytes) / bytesPerBucket
	}
	granted := min(float64(c.Memory/4/bucketBytes)/wanted, 1)
	for _, u := range c.units {
		u.buckets = make([]atomic.Uint64, 1+int(granted*float64(u.bytes+leastBytes)/bytesPerBucket))
	}
}

func (c *comparison) compareRows(ctx context.Context) error {
	c.shareBuckets()
	c.Notify.Info(fmt.Sprintf("summing up the rows of %d tables on both sides", len(c.units)))
	err := c.readBothSides(ctx, c.units, c.outline.ownSQL, func(u *unit, from side, _ []byte, d digest) error {
		u.bucketOf(d).Add(uint64(from) * d[1])
		return nil
	})
	var unequal []*unit
	for _, u := range c.units {
		if u.isUndumped && u.live.rows > 0 {
			u.fail("the dump was made without its rows")
		} else if u.failure == "" && u.dump != u.live {
			unequal = append(unequal, u)
		}
	}
	if err != nil || len(unequal) == 0 {
		return err
	}
	c.Notify.Info(fmt.Sprintf("reading %d tables again, to find the rows that differ", len(unequal)))
	return c.findDifferences(ctx, unequal)
}
