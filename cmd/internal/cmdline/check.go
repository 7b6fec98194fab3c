package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
)

// finish checks the options against one another, in pg_restore's order, and
// works out those that depend on several.
func (p *parser) finish(flags []Flag, operands []string) error {
	if len(operands) > 1 {
		return syntaxErrorf(`too many command-line arguments (first is "%s")`, withoutSecrets(operands[1]))
	}
	p.Connect, p.Drill = p.has("dbname"), p.has("drill")
	if err := p.chooseMode(); err != nil {
		return err
	}
	if err := p.checkConflicts(flags); err != nil {
		return err
	}
	if err := p.chooseFormat(); err != nil {
		return err
	}
	if err := p.checkEffects(flags); err != nil {
		return err
	}
	if err := p.checkFiles(operands); err != nil {
		return err
	}

	o := &p.Options
	o.Select.NoData = p.has("no-data") || p.has("schema-only") || p.has("statistics-only")
	o.Select.NoSchema = p.has("no-schema") || p.has("data-only") || p.has("statistics-only")
	o.Select.NoStatistics = p.has("no-statistics") || p.has("data-only") || p.has("schema-only")
	o.Load.ExitOnError = o.Load.ExitOnError || o.Statements.SingleTransaction || o.Statements.TransactionSize > 0
	if o.Load.Split > 0 && p.has("jobs") && !p.parallel() {
		p.Warnings = append(p.Warnings, "--split needs more than one job, so no table will be split")
	}
	return nil
}

// ownModes names the flag behind each mode that pg_restore lacks.
var ownModes = []struct {
	mode Mode
	flag string
}{{Generate, "generate"}, {Calibrate, "calibrate"}, {Verify, "verify"}, {Compare, "compare"}, {DryRun, "dry-run"}}

func (p *parser) chooseMode() error {
	for _, own := range ownModes {
		if p.has(own.flag) {
			p.Mode = own.mode
			return nil
		}
	}
	switch {
	case p.has("list"):
		p.Mode = List
	case p.Connect || p.makesCluster():
		p.Mode = Restore
	case p.has("file"):
		p.Mode = Script
	default:
		return errors.New("one of -d/--dbname and -f/--file must be specified")
	}
	return nil
}

func (p *parser) makesCluster() bool { return p.Drill || p.has("pgdata") }

func (p *parser) parallel() bool {
	return p.Options.Load.Jobs > 1 || p.Options.Load.Jobs == restore.AutoJobs
}

var conflicts = [][2]string{
	{"dbname", "restrict-key"},
	{"pgdata", "file"},
	{"drill", "file"},
	{"schema-only", "data-only"},
	{"schema-only", "statistics-only"},
	{"data-only", "statistics-only"},
	{"data-only", "no-data"},
	{"schema-only", "no-schema"},
	{"statistics-only", "no-statistics"},
	{"statistics", "no-statistics"},
	{"data-only", "statistics"},
	{"schema-only", "statistics"},
	{"clean", "data-only"},
	{"single-transaction", "transaction-size"},
	{"create", "single-transaction"},
	{"resume", "single-transaction"},
}

func together(a, b string) error {
	return fmt.Errorf("options %s and %s cannot be used together", a, b)
}

func (p *parser) checkConflicts(flags []Flag) error {
	label := func(name string) string {
		return flags[slices.IndexFunc(flags, func(f Flag) bool { return f.Name == name })].Label()
	}
	if p.Connect && p.has("file") {
		return syntaxError{together(label("dbname"), label("file"))}
	}
	if !p.Connect && p.has("restrict-key") && !alphanumeric(p.Options.Statements.RestrictKey) {
		return valueError{"invalid restrict key", "Use ASCII letters and digits."}
	}
	for _, pair := range conflicts {
		if p.has(pair[0]) && p.has(pair[1]) {
			return together(label(pair[0]), label(pair[1]))
		}
	}
	if p.has("single-transaction") && p.parallel() {
		return errors.New("cannot specify both --single-transaction and multiple jobs")
	}
	for _, name := range []string{"check", "max-age"} {
		if p.has(name) && !p.Drill {
			return fmt.Errorf("option %s requires option --drill", label(name))
		}
	}
	if p.Mode == Compare && !p.Connect {
		return errors.New("option --compare requires option -d/--dbname")
	}
	if p.has("differences") && p.Mode != Compare {
		return errors.New("option --differences requires option --compare")
	}
	if p.has("if-exists") && !p.has("clean") {
		return errors.New("option --if-exists requires option -c/--clean")
	}
	return nil
}

func alphanumeric(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

func (p *parser) chooseFormat() error {
	switch strings.ToLower(p.format) {
	case "":
	case "c", "custom":
		p.Options.Source.Format = archive.Custom
	case "d", "directory":
		p.Options.Source.Format = archive.Directory
	case "t", "tar":
		p.Options.Source.Format = archive.Tar
	case "p", "plain":
		p.Options.Source.Format = archive.Plain
	default:
		return fmt.Errorf(`unrecognized archive format "%s"; please specify "c", "d", or "t"`, p.format)
	}
	return nil
}

// checkEffects refuses every flag that would be ignored, unless pg_restore ignores it too.
func (p *parser) checkEffects(flags []Flag) error {
	for _, f := range flags {
		if !p.has(f.Name) || f.Name == "progress" && p.Progress != On {
			continue
		}
		if p.Mode == DryRun && !p.Connect && !p.makesCluster() && slices.Contains([]string{"host", "port", "username", "password", "fail-on"}, f.Name) {
			return fmt.Errorf("option %s requires option -d/--dbname", f.Label())
		}
		modes := f.modes
		if !f.Own {
			modes |= Restore | Script | List
			if f.Name != "list" && f.Name != "file" {
				modes |= DryRun
			}
		}
		if modes&p.Mode != 0 {
			continue
		}
		for _, own := range ownModes {
			if own.mode == p.Mode {
				return together("--"+own.flag, f.Label())
			}
		}
		if p.Mode == List {
			return together("-l/--list", f.Label())
		}
		return fmt.Errorf("option %s requires option -d/--dbname", f.Label())
	}
	return nil
}

func (p *parser) checkFiles(operands []string) error {
	if len(operands) == 1 {
		if p.Mode == Generate {
			return syntaxErrorf(`too many command-line arguments (first is "%s")`, withoutSecrets(operands[0]))
		}
		if operands[0] == "" {
			return errors.New(`could not open input file "": the name is empty`)
		}
		if p.Mode == Calibrate && isURL(operands[0]) {
			return errors.New("option --calibrate measures a local disk, and cannot be used with a URL")
		}
		p.Options.Source.Path = operands[0]
	} else if p.Mode == Calibrate {
		return syntaxErrorf("option --calibrate requires the name of an archive")
	}
	if p.Output == "" {
		p.Output = "-"
	}
	if p.Options.Load.ValidateLater == "-" {
		return errors.New("option --validate-later needs the name of a file, which it writes more than once")
	}
	if p.Differences == "-" {
		return errors.New("option --differences needs the name of a file, which only its owner may read")
	}
	if p.Report == "-" && p.Output == "-" && p.Mode&(List|Script) != 0 {
		return errors.New("--report=- needs standard output to itself; name a file with --report or -f")
	}
	return nil
}
