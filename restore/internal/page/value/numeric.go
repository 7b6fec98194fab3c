package value

// A numeric is a header, and then digits of base 10,000 without zeros at either end.
// The weight is the power of the first digit, and the scale counts the decimals that are shown.
//
//	short   | 10, sign, scale: 6, weight: 7 | digits
//	long    | 0, sign, scale: 14 | weight: 16 | digits
const (
	shortForm, shortNegative, longNegative = 0x8000, 0x2000, 0x4000
	shortScaleShift, shortWeightMask       = 7, 0x7F
	maxShortScale, maxShortWeight          = 63, 63

	notANumber, infinity, negativeInfinity = 0xC000, 0xD000, 0xF000

	decimalsPerDigit = 4
	// maxDecimals is the server's limit on the scale, and here also on the decimals before the point.
	maxDecimals = 0x3FFF
)

// numeric has no bounds if it is the zero value.
type numeric struct {
	bounded          bool
	precision, scale int
	infinite         bool // may be
}

func numericOf(modifier int, server Server) (n numeric, known bool) {
	if modifier < LongHeader {
		return numeric{infinite: server.Major >= 14}, true
	}
	modifier -= LongHeader
	n = numeric{bounded: true, precision: modifier >> 16, scale: modifier & 0xFFFF}
	return n, n.scale <= n.precision // which also rules out a negative scale
}

func (n numeric) encode(to, text []byte) ([]byte, bool) {
	switch string(text) {
	case "NaN":
		return le.AppendUint16(to, notANumber), true
	case "Infinity":
		return le.AppendUint16(to, infinity), n.infinite
	case "-Infinity":
		return le.AppendUint16(to, negativeInfinity), n.infinite
	}
	var d decimal
	if !d.parse(text) || n.bounded && (len(d.fraction) != n.scale || len(d.whole) > n.precision-n.scale) {
		return to, false
	}
	return d.appendTo(to)
}

// decimal is a number taken apart. Its whole part has no leading zero, and so may be empty.
type decimal struct {
	negative        bool
	whole, fraction []byte
}

// parse fills an empty decimal.
func (d *decimal) parse(text []byte) (ok bool) {
	if d.negative = len(text) > 0 && text[0] == '-'; d.negative {
		text = text[1:]
	}
	point := countDigits(text)
	if d.whole = text[:point]; point == 0 || point > maxDecimals {
		return false
	}
	if text[0] == '0' {
		if d.whole = nil; point > 1 {
			return false
		}
	}
	if point == len(text) {
		return true
	}
	d.fraction = text[point+1:]
	return text[point] == '.' && len(d.fraction) > 0 && len(d.fraction) <= maxDecimals && countDigits(d.fraction) == len(d.fraction)
}

// digit returns the one of base 10,000 that has a weight.
func (d *decimal) digit(weight int) (n uint16) {
	if weight >= 0 {
		end := len(d.whole) - weight*decimalsPerDigit
		for _, c := range d.whole[max(end-decimalsPerDigit, 0):end] {
			n = n*10 + uint16(c-'0')
		}
		return n
	}
	start := (-weight - 1) * decimalsPerDigit
	for i := start; i < start+decimalsPerDigit; i++ {
		if n *= 10; i < len(d.fraction) {
			n += uint16(d.fraction[i] - '0')
		}
	}
	return n
}

func (d *decimal) appendTo(to []byte) ([]byte, bool) {
	scale := len(d.fraction)
	first, last := (len(d.whole)+decimalsPerDigit-1)/decimalsPerDigit-1, -(scale+decimalsPerDigit-1)/decimalsPerDigit
	for first < 0 && first >= last && d.digit(first) == 0 {
		first--
	}
	isZero, weight := first < last, first
	if isZero {
		weight = 0
	}
	if scale <= maxShortScale && weight <= maxShortWeight && weight >= -maxShortWeight-1 {
		header := shortForm | scale<<shortScaleShift | weight&shortWeightMask
		if d.negative {
			header |= shortNegative
		}
		to = le.AppendUint16(to, uint16(header))
	} else {
		if d.negative {
			scale |= longNegative
		}
		to = le.AppendUint16(le.AppendUint16(to, uint16(scale)), uint16(weight))
	}
	end := len(to)
	for weight := first; weight >= last; weight-- {
		digit := d.digit(weight)
		if to = le.AppendUint16(to, digit); digit != 0 {
			end = len(to)
		}
	}
	return to[:end], !isZero || !d.negative
}
