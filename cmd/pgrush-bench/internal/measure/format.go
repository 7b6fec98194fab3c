package measure

import (
	"strconv"
	"time"
)

// Number writes about three significant digits, and never an exponent.
func Number(value float64) string {
	decimals := 2
	switch {
	case value >= 99.95:
		decimals = 0
	case value >= 9.995:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// Duration writes a time in seconds, milliseconds or microseconds.
func Duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return Number(d.Seconds()) + " s"
	case d >= time.Millisecond:
		return Number(d.Seconds()*1e3) + " ms"
	}
	return Number(d.Seconds()*1e6) + " µs"
}
