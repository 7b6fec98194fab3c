package compare

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimesAreRespelledInUTC(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		at := time.Unix(rng.Int64N(250e9)-61e9, rng.Int64N(3)*250e6)
		local := at.In(time.FixedZone("", 61*(rng.IntN(1600)-800))).Format("2006-01-02 15:04:05.999999-07:00:00")
		if got, _ := inUTC(nil, []byte(local)); string(got) != at.UTC().Format("2006-01-02 15:04:05.999999-07") {
			t.Fatalf("%s: got %s", local, got)
		}
	}
	for _, left := range []string{"infinity", `\N`, "0044-03-15 12:00:00+00 BC", "0001-01-01 00:00:00+01", "12345-01-01 00:00:00+01", "2020-01-01 00:00:00.50+00", "2020-01-01 00:00:00.123"} {
		if got, ok := inUTC(nil, []byte(left)); ok || len(got) > 0 {
			t.Errorf("%s: got %s", left, got)
		}
	}
}

func TestMoneyIsRespelledByItsDigits(t *testing.T) {
	for text, want := range map[string]string{
		"$1,234.05": "$1234.05", "1.234,05 €": "$1234.05", "kr. -1.234,05": "-$1234.05", "($0.07)": "-$0.07", "¥123": "$1.23",
		"-$92,233,720,368,547,758.08": "-$92233720368547758.08", "1.5": "", `\N`: "",
	} {
		if got, _ := inDollars(nil, []byte(text)); string(got) != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
