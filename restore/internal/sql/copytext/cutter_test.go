package copytext

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

type pieces struct {
	data   []byte
	random *rand.Rand
	end    error
}

func (p *pieces) Next() ([]byte, error) {
	if len(p.data) == 0 {
		return nil, p.end
	}
	piece := p.data[:1+p.random.IntN(min(len(p.data), 70))]
	p.data = p.data[len(piece):]
	return piece, nil
}

func TestPiecesEndAtRowsAndLeaveOutTheMarker(t *testing.T) {
	kinds := []string{"\n", `\\.` + "\n", "\x95\\\n", "a\tb\n", strings.Repeat("long", 30) + "\n"}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var table []byte
		count := random.IntN(20)
		for range count {
			table = append(table, kinds[random.IntN(len(kinds))]...)
		}
		cutter := NewCutter(&pieces{append(bytes.Clone(table), "\\.\n\n\n"...), random, io.EOF})
		buffer := make([]byte, MinBuffer+random.IntN(100))
		var got []byte
		for piece := (Piece{}); !piece.Last; {
			var err error
			if piece, err = cutter.Fill(buffer); err != nil {
				t.Fatal(err)
			}
			if random.IntN(4) == 0 {
				cutter.PushBack(piece.Data, piece.FirstRow)
				piece.Last = false
				continue
			}
			if want := int64(bytes.Count(got, []byte("\n"))); piece.FirstRow != want {
				t.Fatalf("seed %d: a piece starts at row %d, want %d", seed, piece.FirstRow, want)
			}
			if got = append(got, piece.Data...); len(got) > 0 && piece.MidRow == (got[len(got)-1] == '\n') {
				t.Fatalf("seed %d: MidRow is %v after %q", seed, piece.MidRow, got)
			}
		}
		if !bytes.Equal(got, table) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, table)
		}
	}
}

func TestACutStreamIsNeverLast(t *testing.T) {
	cutter := NewCutter(&pieces{[]byte("a\n\\.\n\n\n"), rand.New(rand.NewPCG(1, 1)), io.ErrUnexpectedEOF})
	if piece, err := cutter.Fill(make([]byte, 64)); piece.Last || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %+v, %v", piece, err)
	}
}

func TestRenumber(t *testing.T) {
	var lines Lines
	lines.Add(Piece{FirstRow: 100, Rows: 10})
	lines.Add(Piece{FirstRow: 500, Rows: 0})
	lines.Add(Piece{FirstRow: 500, Rows: 5})
	for context, want := range map[string]string{
		`COPY t1, line 1, column a: "7"`: `COPY t1, line 101, column a: "7"`,
		`COPY t1, line 10`:               `COPY t1, line 110`,
		`COPY t1, Zeile 11: »3«`:         `COPY t1, Zeile 501: »3«`,
		`t1のCOPY、行 12`:                   `t1のCOPY、行 502`,
		"":                               "",
	} {
		if got, _ := lines.Renumber(context, "t1"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
