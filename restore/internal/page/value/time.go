package value

import (
	"bytes"
	"math"
)

// Dates count days, and timestamps microseconds, from the start of the year 2000.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour

	maxPrecision = 6
	// earliestYear is 4712 BC. The server's range starts late in the year before.
	earliestYear = 1 - 4712
)

func precisionOf(modifier int) int {
	if modifier < 0 {
		return maxPrecision
	}
	return modifier
}

// twoDigits returns a negative number unless they are digits.
func twoDigits(text []byte) int64 {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return math.MinInt32
	}
	return int64(text[0]-'0')*10 + int64(text[1]-'0')
}

const dateLength = len("2006-01-02")

var monthDays = [...]int64{0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// parseDate reads one with four digits of year, at the start of text.
func parseDate(text []byte, beforeChrist bool) (days int64, ok bool) {
	if len(text) < dateLength || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year, month, dayOfMonth := twoDigits(text)*100+twoDigits(text[2:]), twoDigits(text[5:]), twoDigits(text[8:])
	if year < 1 || month < 1 || month > 12 || dayOfMonth < 1 || dayOfMonth > monthDays[month] {
		return 0, false
	}
	if beforeChrist {
		year = 1 - year
	}
	if isLeap := year%4 == 0 && (year%100 != 0 || year%400 == 0); year < earliestYear || month == 2 && dayOfMonth == 29 && !isLeap {
		return 0, false
	}
	// Counted from March, a year ends with its leap day. Counted from 4801 BC, it is positive.
	year, month = year+4800, month-3
	if month < 0 {
		year, month = year-1, month+12
	}
	const startOf2000 = 2483589
	return year*365 + year/4 - year/100 + year/400 + (153*month+2)/5 + dayOfMonth - 1 - startOf2000, true
}

func encodeDate(to, text []byte) ([]byte, bool) {
	switch string(text) {
	case "infinity":
		return le.AppendUint32(to, math.MaxInt32), true
	case "-infinity":
		return le.AppendUint32(to, math.MaxInt32+1), true
	}
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	days, ok := parseDate(text, beforeChrist)
	return le.AppendUint32(to, uint32(days)), ok && len(text) == dateLength
}

// clock reads times that need no rounding.
type clock struct {
	precision int
	zoned     bool
}

// parseMinutes reads ":MM:SS" and any fraction, and returns what follows.
func (c clock) parseMinutes(text []byte) (micros int64, rest []byte, ok bool) {
	if len(text) < len(":04:05") || text[0] != ':' || text[3] != ':' {
		return 0, nil, false
	}
	minutes, seconds := twoDigits(text[1:]), twoDigits(text[4:])
	micros, rest = minutes*minute+seconds*second, text[6:]
	if len(rest) > 0 && rest[0] == '.' {
		digits, unit := countDigits(rest[1:]), int64(second)
		if digits == 0 || digits > c.precision {
			return 0, nil, false
		}
		for _, digit := range rest[1 : 1+digits] {
			unit /= 10
			micros += int64(digit-'0') * unit
		}
		rest = rest[1+digits:]
	}
	return micros, rest, minutes >= 0 && minutes < 60 && seconds >= 0 && seconds < 60
}

func (c clock) parseTime(text []byte) (micros int64, rest []byte, ok bool) {
	if len(text) < 2 {
		return 0, nil, false
	}
	hours := twoDigits(text)
	micros, rest, ok = c.parseMinutes(text[2:])
	return hours*hour + micros, rest, ok && hours >= 0 && hours < 24
}

func (c clock) encodeTime(to, text []byte) ([]byte, bool) {
	if string(text) == "24:00:00" {
		return le.AppendUint64(to, day), true
	}
	micros, rest, ok := c.parseTime(text)
	return le.AppendUint64(to, uint64(micros)), ok && len(rest) == 0
}

func (c clock) encodeTimestamp(to, text []byte) ([]byte, bool) {
	switch string(text) {
	case "infinity":
		return le.AppendUint64(to, math.MaxInt64), true
	case "-infinity":
		return le.AppendUint64(to, math.MaxInt64+1), true
	}
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	days, ok := parseDate(text, beforeChrist)
	if !ok || len(text) == dateLength || text[dateLength] != ' ' {
		return to, false
	}
	micros, rest, ok := c.parseTime(text[dateLength+1:])
	if ok && c.zoned {
		var offset int64
		offset, ok = parseOffset(rest)
		micros, rest = micros-offset, nil
	}
	return le.AppendUint64(to, uint64(days*day+micros)), ok && len(rest) == 0
}

// parseOffset reads "+HH", "+HH:MM" or "+HH:MM:SS".
func parseOffset(text []byte) (micros int64, ok bool) {
	if len(text) == 0 || len(text) > 9 || len(text)%3 != 0 || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	unit, limit := int64(hour), int64(16)
	for at := 0; at < len(text); at += 3 {
		n := twoDigits(text[at+1:])
		if n < 0 || n >= limit || at > 0 && text[at] != ':' {
			return 0, false
		}
		micros, unit, limit = micros+n*unit, unit/60, 60
	}
	if text[0] == '-' {
		micros = -micros
	}
	return micros, true
}

// encodeInterval reads the style "postgres", as in "1 year -2 days +04:05:06". It writes microseconds, days and months.
func encodeInterval(to, text []byte) ([]byte, bool) {
	var counts [3]int64
	ok := len(text) > 0
	for i, unit := range []string{" year", " mon", " day"} {
		sign, n, rest, isNumber := parseCount(text)
		if rest, hasUnit := bytes.CutPrefix(rest, []byte(unit)); isNumber && hasUnit {
			rest = bytes.TrimPrefix(rest, []byte("s"))
			ok = ok && (len(rest) == 0 || len(rest) > 1 && rest[0] == ' ')
			counts[i], text = sign*n, rest[min(1, len(rest)):]
		}
	}
	var micros int64
	if len(text) > 0 {
		sign, hours, rest, isNumber := parseCount(text)
		within, rest, isTime := clock{precision: maxPrecision}.parseMinutes(rest)
		micros, ok = sign*(hours*hour+within), ok && isNumber && isTime && len(rest) == 0
	}
	to = le.AppendUint64(to, uint64(micros))
	return le.AppendUint32(le.AppendUint32(to, uint32(counts[2])), uint32(counts[0]*12+counts[1])), ok
}

// parseCount reads a number that is too small to overflow in any unit of an interval.
func parseCount(text []byte) (sign, n int64, rest []byte, ok bool) {
	const maxDigits = 8
	if sign = 1; len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	digits := countDigits(text)
	count, ok := parseUnsigned(text[:digits])
	return sign, int64(count), text[digits:], ok && digits <= maxDigits
}
