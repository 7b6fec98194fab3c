package cmdline

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/uring"
)

func parseLine(line string) (*Command, error) {
	return Parse(strings.Fields(line), strings.NewReader(""))
}

func TestOptionsReachTheirFields(t *testing.T) {
	type options = restore.Options
	for line, change := range map[string]func(*options){
		"-io=uring":           func(o *options) { o.Source.IO.Backend = uring.Ring },
		"-io pread":           func(o *options) { o.Source.IO.Backend = uring.Pread },
		"-t -io=uring":        func(o *options) { o.Select.Tables = []string{"-io=uring"} },
		"--tab -io":           func(o *options) { o.Select.Tables = []string{"-io"} },
		"-- -io=uring":        func(o *options) { o.Source.Path = "-io=uring" },
		"-t=x -test.x -t a,b": func(o *options) { o.Select.Tables = []string{"=x", "est.x", "a,b"} },
		"- -OFTAR":            func(o *options) { o.Source.Path, o.Statements.NoOwner, o.Source.Format = "-", true, archive.Tar },
		"--window=1m --memory 1.5GB --queue-depth=8 --direct=off --gap=64KiB": func(o *options) {
			o.Source.IO = readahead.Config{Window: 1 << 20, Memory: 3 << 29, QueueDepth: 8, Direct: readahead.DirectOff, Gap: 64 << 10}
		},
		"--gap=0 --direct=on":  func(o *options) { o.Source.IO = readahead.Config{Gap: readahead.NoGap, Direct: readahead.DirectOn} },
		"--gap=0 --gap=auto":   func(*options) {},
		"--locate=exact":       func(o *options) { o.Source.ExactLocate = true },
		"-j auto --split=off":  func(o *options) { o.Load = restore.Load{Jobs: restore.AutoJobs, Split: restore.NoSplit} },
		"-j3 --split=4096":     func(o *options) { o.Load = restore.Load{Jobs: 3, Split: 4096} },
		"--resu --an -e":       func(o *options) { o.Load = restore.Load{Resume: true, Analyze: true, ExitOnError: true} },
		"-c --no-pre --if-e":   func(o *options) { o.Statements.Clean, o.Statements.IfExists, o.Load.NoPrecheck = true, true, true },
		"--no-data-f":          func(o *options) { o.Load.NoDataForFailedTables = true },
		"-1":                   func(o *options) { o.Statements.SingleTransaction, o.Load.ExitOnError = true, true },
		"--transaction-size=5": func(o *options) { o.Statements.TransactionSize, o.Load.ExitOnError = 5, true },
		"-a":                   func(o *options) { o.Select = restore.Selection{NoSchema: true, NoStatistics: true} },
		"-s":                   func(o *options) { o.Select = restore.Selection{NoData: true, NoStatistics: true} },
		"--statistics-only":    func(o *options) { o.Select = restore.Selection{NoSchema: true, NoData: true} },
		"--no-acl --no-pr -R":  func(o *options) { o.Select.NoPrivileges = true },
		"--ver":                func(o *options) { o.Statements.Verbose = true },
		"-W -w":                func(*options) {},
		"-w -W -h h -p 1 -Uu":  func(o *options) { o.Target = restore.Target{AskPassword: true, Host: "h", Port: "1", User: "u"} },
		"--section=post-data --section pre-data": func(o *options) {
			o.Select.Sections = []archive.Section{archive.PostData, archive.PreData}
		},
		"-n a -N b -I c -P d() -T e -L f --strict-names": func(o *options) {
			o.Select = restore.Selection{
				Schemas: []string{"a"}, ExcludeSchemas: []string{"b"}, Indexes: []string{"c"},
				Functions: []string{"d()"}, Triggers: []string{"e"}, UseList: "f", StrictNames: true,
			}
		},
	} {
		var want options
		change(&want)
		got, err := parseLine("--dbname= " + line)
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if diff := cmp.Diff(want, got.Options, cmp.AllowUnexported(want)); diff != "" {
			t.Errorf("%s: %s", line, diff)
		}
	}
}

func TestModes(t *testing.T) {
	for line, want := range map[string]Mode{
		"--dbname=": Restore, "-f -": Script, "-l -d x": List, "-l -f x -j2 -c -h x": List, "-f - --progress=off": Script,
		"--verify -j2 -t x": Verify, "--dry-run": DryRun, "--dry-run -d x -h x -c --resume": DryRun, "--calibrate x": Calibrate,
		"-? --nonsense": Help, "-V": Version, "--generate=man": Generate,
	} {
		if got, err := parseLine(line); err != nil || got.Mode != want {
			t.Errorf("%s: got %+v, %v; want mode %d", line, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"-l -io=aio":              `invalid value "aio" for option --io: use auto, uring or pread`,
		"-l -io":                  "option '--io' requires an argument",
		"-l --window=1":           `invalid value "1" for option --window: use a size from 4KiB to 64MiB`,
		"-l --window=1,5m":        "a size from 4KiB to 64MiB",
		"-l --window=8192bb":      "a size from 4KiB to 64MiB",
		"-l --memory=99999999t":   "a size from 128KiB to 64GiB",
		"-l --gap=-1":             `invalid value "-1" for option --gap: use auto or a size from 0B to 1GiB`,
		"-l --gap=":               "for option --gap",
		"-l --queue-depth=0":      "--queue-depth must be in range 1..1024",
		"-l --queue-depth=many":   "for option --queue-depth: use a number from 1 to 1024",
		"-d x --split=0":          "use auto, off or a size from 1B to 1PiB",
		"-l --use-list=":          "option -L/--use-list must not be empty",
		"-f - --resume":           "option --resume requires option -d/--dbname",
		"-f - --analyze":          "option --analyze requires option -d/--dbname",
		"-f - --split=off":        "option --split requires option -d/--dbname",
		"-f - --progress=on":      "option --progress requires option -d/--dbname",
		"-l -d x --resume":        "options -l/--list and --resume cannot be used together",
		"-d x -1 --resume":        "options --resume and -1/--single-transaction cannot be used together",
		"-d x -1 -j auto":         "cannot specify both --single-transaction and multiple jobs",
		"--verify -d x":           "options --verify and -d/--dbname cannot be used together",
		"--verify -O":             "options --verify and -O/--no-owner cannot be used together",
		"--verify --dry-run":      "options --verify and --dry-run cannot be used together",
		"--dry-run -f x":          "options --dry-run and -f/--file cannot be used together",
		"--dry-run --report=x":    "options --dry-run and --report cannot be used together",
		"--dry-run -h x":          "option -h/--host requires option -d/--dbname",
		"--calibrate":             "requires the name of an archive",
		"--calibrate --io=auto x": "options --calibrate and --io cannot be used together",
		"-l --report=-":           "needs standard output to itself",
	} {
		if _, err := parseLine(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestSplitWithOneJobWarns(t *testing.T) {
	if got, err := parseLine("-d x -j1 --split=1g"); err != nil || len(got.Warnings) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHelpAndVersionMayStandAnywhere(t *testing.T) {
	for line, want := range map[string]Mode{"-d x --help": Help, "a.dump -j0 -?": Help, "-l --version": Version, "-l -t --help": List, "-l -- --help": List} {
		if got, err := parseLine(line); err != nil || got.Mode != want {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
}
