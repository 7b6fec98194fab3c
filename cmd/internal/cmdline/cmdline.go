// Package cmdline defines pgrush's options and turns a command line into a
// Command. The help text, man page and completions come from the same table.
package cmdline

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/pgrush/pgrush/restore"
)

// Mode is the job that a command line asks for. Modes combine into sets.
type Mode uint

// The modes.
const (
	Restore Mode = 1 << iota
	Script
	List
	Verify
	Compare
	DryRun
	Calibrate
	Help
	Version
	Generate
)

// Switch is the value of an auto|on|off option.
type Switch int

// The positions of a Switch.
const (
	Auto Switch = iota
	On
	Off
)

// Command is a parsed and checked command line.
type Command struct {
	Mode Mode
	// Options lacks only its callbacks and Source.Reader.
	Options restore.Options

	// Drill turns a Restore into one, with these Checks.
	Drill  bool
	Checks restore.DrillOptions

	Connect     bool   // -d was given, perhaps empty
	NeverPrompt bool   // -w
	Output      string // -f; "-", the default, is standard output
	Report      string
	Differences string
	ReadFiles   []NamedFile // those whose content is in Options
	Progress    Switch
	Document    string // what Generate prints
	Warnings    []string
}

// NamedFile is a file and the option that names it.
type NamedFile struct{ Option, Name string }

// syntaxError is a mistake that --help would clear up.
type syntaxError struct{ error }

func (syntaxError) Hint() string { return `Try "pgrush --help" for more information.` }

func syntaxErrorf(format string, args ...any) error {
	return syntaxError{fmt.Errorf(format, args...)}
}

// parser holds a Command under construction, and what only checking it needs.
type parser struct {
	Command
	flags  *pflag.FlagSet
	stdin  io.Reader
	format string
}

// Parse reads the arguments after the program's name. It reads --filter files
// at once, as pg_restore does, and stdin for --filter=-.
func Parse(args []string, stdin io.Reader) (*Command, error) {
	p := &parser{flags: pflag.NewFlagSet("pgrush", pflag.ContinueOnError), stdin: stdin}
	p.flags.SetOutput(io.Discard)
	var flags []Flag
	for _, f := range Flags() {
		if f.set != nil {
			flags = append(flags, f)
			p.flags.Func(f.Name, f.Help, func(value string) error { return p.set(f, value) })
		}
	}

	// The first mistake is reported, whether it is a bad value or bad syntax.
	options, operands, syntaxErr := spellOut(flags, args)
	if asked, ok := errors.AsType[question](syntaxErr); ok {
		return &Command{Mode: Mode(asked), Output: "-"}, nil
	}
	if err := p.flags.Parse(options); err != nil {
		var invalid *pflag.InvalidValueError
		if errors.As(err, &invalid) {
			return nil, invalid.Unwrap()
		}
		return nil, err
	}
	if syntaxErr != nil {
		return nil, syntaxErr
	}
	if err := p.finish(flags, operands); err != nil {
		return nil, err
	}
	return &p.Command, nil
}

func (p *parser) set(f Flag, value string) error {
	if f.Arg == "FILE" && isURL(value) && !inLocalFolder(value) {
		return valueError{
			message: fmt.Sprintf("option %s needs a local file, not %s", f.Label(), withoutSecrets(value)),
			hint:    "Only the archive can be a URL.",
		}
	}
	// As a name, a URL's query would reach the catalog and the report, where nothing marks it as a secret.
	if (f.Name == "into-schema" || f.Name == "map-role" || f.Arg == "DIR") && isURL(value) {
		return valueError{message: fmt.Sprintf("option %s needs a name, not %s", f.Label(), withoutSecrets(value)), hint: "Only the archive can be a URL."}
	}
	return f.set(p, f, value)
}

func (p *parser) has(name string) bool { return p.flags.Changed(name) }
