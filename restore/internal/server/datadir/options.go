package datadir

import (
	"cmp"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// initdbOptions are the user's options for initdb, taken apart.
type initdbOptions struct {
	// passed go to initdb. given holds their long names.
	passed, given []string
	// settings go into postgresql.conf, which initdb itself can do only from version 16.
	settings []setting
	walDir   string
}

type setting struct{ name, value string }

// These are initdb's options, as "long" or "long/s".
var (
	localeOptions = strings.Fields("locale lc-collate lc-ctype locale-provider icu-locale icu-rules builtin-locale")
	valueOptions  = append(strings.Fields(`auth/A auth-host auth-local encoding/E lc-messages lc-monetary lc-numeric lc-time
		pwfile text-search-config/T wal-segsize sync-method`), localeOptions...)
	switchOptions = strings.Fields("allow-group-access/g data-checksums/k no-data-checksums no-locale debug/d discard-caches no-instructions")
)

// refusedOptions would undo what pgrush promises, or make no cluster.
var refusedOptions = []struct{ spelling, cure string }{
	{"pgdata/D", "name the directory with pgrush's -D"},
	{"username/U", "name the superuser with pgrush's -U"},
	{"pwprompt/W", "use --pwfile"},
	{"no-sync/N", "pgrush flushes the directory once, at the end"},
	{"no-clean/n", "pgrush removes what is unfinished"},
	{"sync-only/S", "it makes no cluster"},
	{"show/s", "it makes no cluster"},
}

var settingName = regexp.MustCompile(`^[a-z_][a-z0-9_]*(\.[a-z_][a-z0-9_]*)*$`)

func parseInitdb(args []string) (*initdbOptions, error) {
	o, flags := &initdbOptions{}, pflag.NewFlagSet("initdb", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, spelling := range valueOptions {
		name, short, _ := strings.Cut(spelling, "/")
		flags.FuncP(name, short, "", func(value string) error { return o.pass(name, "--"+name+"="+value) })
	}
	for _, spelling := range switchOptions {
		name, short, _ := strings.Cut(spelling, "/")
		flags.BoolFuncP(name, short, "", func(string) error { return o.pass(name, "--"+name) })
	}
	var refusal error
	for _, option := range refusedOptions {
		name, short, _ := strings.Cut(option.spelling, "/")
		flags.BoolFuncP(name, short, "", func(string) error {
			refusal = diag.Refusef("--initdb cannot pass on --%s: %s", name, option.cure)
			return refusal
		})
	}
	flags.StringVarP(&o.walDir, "waldir", "X", "", "")
	assignments := flags.StringArrayP("set", "c", nil, "")
	if err := flags.Parse(args); err != nil {
		return nil, cmp.Or(refusal, diag.Refusef("--initdb: %w; write initdb's options in full", err))
	}
	if flags.NArg() > 0 {
		return nil, diag.Refusef(`--initdb takes only options, and "%s" is none; put quotes around a value that has spaces`, flags.Arg(0))
	}
	for _, assignment := range *assignments {
		name, value, hasValue := strings.Cut(assignment, "=")
		if name = strings.ToLower(name); !hasValue || !settingName.MatchString(name) {
			return nil, diag.Refusef(`--initdb: --set needs NAME=VALUE, and "%s" is no name or has no value`, name)
		}
		o.settings = append(o.settings, setting{name, value})
	}
	return o, nil
}

func (o *initdbOptions) pass(name, arg string) error {
	o.given, o.passed = append(o.given, name), append(o.passed, arg)
	return nil
}

func (o *initdbOptions) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(o.given, name) })
}

func (o *initdbOptions) sets(name string) bool {
	return slices.ContainsFunc(o.settings, func(s setting) bool { return s.name == name })
}

func (o *initdbOptions) choosesLocale() bool { return o.has(localeOptions...) || o.has("no-locale") }

// Overridden names the options of CREATE DATABASE for which the user has chosen other values, which the templates then have.
func (c *Cluster) Overridden() (names []string) {
	if c.options.choosesLocale() {
		names = strings.Fields("LOCALE LC_COLLATE LC_CTYPE LOCALE_PROVIDER ICU_LOCALE ICU_RULES BUILTIN_LOCALE COLLATION_VERSION")
	}
	if c.options.has("encoding") {
		names = append(names, "ENCODING")
	}
	return names
}

// WouldSortByBytes foresees the default collation of a cluster that is made for a dump's locale.
func (c *Cluster) WouldSortByBytes(locale Locale) bool {
	args := c.options.passed
	if !c.options.choosesLocale() {
		args = locale.localeArgs()
	}
	given := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(strings.Replace(arg, "--no-locale", "--locale=C", 1), "=")
		given[name] = value
	}
	if provider := cmp.Or(given["--locale-provider"], "libc"); provider != "libc" {
		return provider == "builtin"
	}
	collate := cmp.Or(given["--lc-collate"], given["--locale"], os.Getenv("LC_ALL"), os.Getenv("LC_COLLATE"), os.Getenv("LANG"), "C")
	return collate == "C" || collate == "POSIX"
}
