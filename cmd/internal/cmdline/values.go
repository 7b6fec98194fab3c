package cmdline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
)

const (
	maxInt   = math.MaxInt32
	maxSplit = 1 << 50
	// The read-ahead pool gets half of the budget.
	minMemory = 2 * readahead.MinMemory
)

// A setter applies one occurrence of a flag.
type setter func(p *parser, f Flag, value string) error

// present stores nothing. It is for flags whose effect finish works out from their presence.
func present(*parser, Flag, string) error { return nil }

func enable(field func(*parser) *bool) setter {
	return func(p *parser, _ Flag, _ string) error {
		*field(p) = true
		return nil
	}
}

func store(field func(*parser) *string) setter {
	return func(p *parser, _ Flag, value string) error {
		*field(p) = value
		return nil
	}
}

func collect(field func(*parser) *[]string) setter {
	return func(p *parser, _ Flag, value string) error {
		*field(p) = append(*field(p), value)
		return nil
	}
}

// filled refuses an empty value, which would otherwise pass for an absent
// flag: -L "$unset" must not restore everything.
func filled(set setter) setter {
	return func(p *parser, f Flag, value string) error {
		if value == "" {
			return fmt.Errorf("option %s must not be empty", f.Label())
		}
		return set(p, f, value)
	}
}

func choose(assign func(p *parser, index int)) setter {
	return func(p *parser, f Flag, value string) error {
		i := slices.Index(f.Choices, strings.ToLower(value))
		if i < 0 {
			return invalidValue(f, value, "")
		}
		assign(p, i)
		return nil
	}
}

// valueError keeps pg_restore's wording and adds the range as a hint.
type valueError struct{ message, hint string }

func (e valueError) Error() string { return e.message }
func (e valueError) Hint() string  { return e.hint }

func invalidValue(f Flag, value, numbers string) error {
	forms := slices.Clone(f.Choices)
	if numbers != "" {
		forms = append(forms, numbers)
	}
	want := forms[len(forms)-1]
	if len(forms) > 1 {
		want = strings.Join(forms[:len(forms)-1], ", ") + " or " + want
	}
	message := fmt.Sprintf(`invalid value "%s" for option %s`, value, f.Label())
	if f.Own {
		return errors.New(message + ": use " + want)
	}
	return valueError{message, "Use " + want + "."}
}

func integer(low, high int, assign func(*parser, int)) setter {
	return func(p *parser, f Flag, value string) error {
		n, err := strconv.ParseInt(strings.Trim(value, " \t\n\v\f\r"), 10, 32)
		// strtol reads an empty value as 0.
		if errors.Is(err, strconv.ErrSyntax) && value != "" {
			return invalidValue(f, value, fmt.Sprintf("a number from %d to %d", low, high))
		}
		if err != nil || int(n) < low || int(n) > high {
			return fmt.Errorf("%s must be in range %d..%d", f.Label(), low, high)
		}
		assign(p, int(n))
		return nil
	}
}

func size(low, high int64, assign func(*parser, int64)) setter {
	return func(p *parser, f Flag, value string) error {
		n, ok := parseSize(value)
		if !ok || n < low || n > high {
			return invalidValue(f, value, "a size from "+sizeText(low)+" to "+sizeText(high))
		}
		assign(p, n)
		return nil
	}
}

// parseSize reads every unit as a power of 1024, as postgresql.conf does.
func parseSize(s string) (bytes int64, ok bool) {
	s = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(s)), "b")
	if s != "" && strings.Contains("kmgtp", s[len(s)-1:]) {
		s += "i"
	}
	n, err := humanize.ParseBytes(s)
	// 1,5m means one and a half, but the library would drop the comma and read 15.
	if err != nil || n > math.MaxInt64 || strings.Contains(s, ",") || strings.HasSuffix(s, "b") {
		return 0, false
	}
	return int64(n), true
}

// sizeText spells a round size as one would type it.
func sizeText(n int64) string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(n)))
}

func setJobs(p *parser, f Flag, value string) error {
	if strings.EqualFold(value, "auto") {
		p.Options.Load.Jobs = restore.AutoJobs
		return nil
	}
	return integer(1, maxInt, func(p *parser, n int) { p.Options.Load.Jobs = n })(p, f, value)
}

func setSplit(p *parser, f Flag, value string) error {
	switch strings.ToLower(value) {
	case "auto":
		p.Options.Load.Split = 0
	case "off":
		p.Options.Load.Split = restore.NoSplit
	default:
		return size(1, maxSplit, func(p *parser, n int64) { p.Options.Load.Split = n })(p, f, value)
	}
	return nil
}

func setGap(p *parser, f Flag, value string) error {
	if strings.EqualFold(value, "auto") {
		p.Options.Source.IO.Gap = 0
		return nil
	}
	return size(0, readahead.MaxGap, func(p *parser, n int64) {
		if n == 0 {
			n = readahead.NoGap
		}
		p.Options.Source.IO.Gap = n
	})(p, f, value)
}

func setDocument(p *parser, f Flag, value string) error {
	return choose(func(p *parser, i int) { p.Document = f.Choices[i] })(p, f, value)
}

// setPrompt lets the last of -w and -W win.
func setPrompt(p *parser, f Flag, _ string) error {
	p.NeverPrompt = f.Short == "w"
	p.Options.Target.AskPassword = !p.NeverPrompt
	return nil
}

func addSection(p *parser, f Flag, value string) error {
	i := slices.Index(f.Choices, value)
	if i < 0 {
		return syntaxErrorf(`unrecognized section name: "%s"`, value)
	}
	p.Options.Select.Sections = append(p.Options.Select.Sections, archive.PreData+archive.Section(i))
	return nil
}

func addFilter(p *parser, f Flag, name string) error {
	if name == "-" {
		return p.Options.Select.AddFilter(name, p.stdin)
	}
	return p.readFile(f, "filter", name, func(file io.Reader) error { return p.Options.Select.AddFilter(name, file) })
}

// readFile lends the file that a flag names. role is what messages call it.
func (p *parser) readFile(f Flag, role, name string, read func(io.Reader) error) error {
	file, err := os.Open(name)
	if err != nil {
		var pathErr *fs.PathError
		if errors.As(err, &pathErr) {
			err = pathErr.Err
		}
		return fmt.Errorf(`could not open %s file "%s": %w`, role, name, err)
	}
	defer func() { _ = file.Close() }()
	p.ReadFiles = append(p.ReadFiles, NamedFile{"--" + f.Name, name})
	return read(file)
}
