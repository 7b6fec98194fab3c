package workload

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// bulkTables is how many tables a codec needs to fill as many bytes as five do uncompressed.
var bulkTables = map[Codec]int{None: 5, LZ4: 6, Gzip: 8, Zstd: 8}

const mostBulkTables = 8

func bulkSource(name string, tableBytes int) *Source {
	fill := func(ctx context.Context, db database) error {
		for i := 1; i <= mostBulkTables; i++ {
			// FREEZE spares pg_dump's first scan from rewriting every page.
			err := db.psql(ctx, newBulkRows(i, db.scaled(tableBytes)), "--single-transaction",
				fmt.Sprintf("--command=CREATE TABLE bulk_%d (id bigint, created timestamp, state text, payload text)", i),
				fmt.Sprintf("--command=COPY bulk_%d FROM STDIN (FREEZE)", i))
			if err != nil {
				return err
			}
		}
		return db.psql(ctx, strings.NewReader(lastTableSQL))
	}
	return &Source{name: name, fill: fill, dumpArguments: bulkDumpArguments}
}

func bulkDumpArguments(codec Codec) []string {
	arguments := []string{"--compress=" + string(codec)}
	if codec == Gzip {
		arguments[0] += ":1" // the same chunks and window as the default level, built sooner
	}
	for i := bulkTables[codec] + 1; i <= mostBulkTables; i++ {
		arguments = append(arguments, fmt.Sprint("--exclude-table=bulk_", i))
	}
	return arguments
}

// bulkRows is COPY text in rows of about 180 bytes. They are mostly random, so that a large
// archive needs few of them, but not wholly: lz4 stores what it cannot compress in equal
// chunks, which real data does not give and which would be unfairly easy to skip.
type bulkRows struct {
	random    *rand.ChaCha8
	remaining int
	id        int64
	pending   bytes.Buffer
}

func newBulkRows(table, size int) *bulkRows {
	return &bulkRows{random: rand.NewChaCha8([32]byte{byte(table)}), remaining: size}
}

func (b *bulkRows) Read(p []byte) (int, error) {
	for b.pending.Len() < len(p) && b.remaining > 0 {
		row := b.appendRow(b.pending.AvailableBuffer())
		b.pending.Write(row)
		b.remaining -= len(row)
	}
	if b.pending.Len() == 0 {
		return 0, io.EOF
	}
	return b.pending.Read(p)
}

func (b *bulkRows) appendRow(row []byte) []byte {
	const firstSecond = 1_700_000_000
	states := [...]string{"pending", "shipped", "delivered", "returned"}
	var noise [150]byte
	payload := noise[:60+b.random.Uint64()%91]
	_, _ = b.random.Read(payload) // never fails

	b.id++
	row = append(strconv.AppendInt(row, b.id, 10), '\t')
	row = append(time.Unix(firstSecond+b.id, 0).UTC().AppendFormat(row, time.DateTime), '\t')
	row = append(append(row, states[b.random.Uint64()%uint64(len(states))]...), '\t')
	return append(base64.RawStdEncoding.AppendEncode(row, payload), '\n')
}
