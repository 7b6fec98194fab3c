package cmdline

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/pgrush/pgrush/restore"
)

func clusterFlags() []Flag {
	const making = Restore | DryRun
	return []Flag{
		{Short: "D", Name: "pgdata", Arg: "DIR", Help: "restore into a new data directory, which must be missing or empty", Own: true, modes: making,
			set: once(func(p *parser) *string { return &p.Options.DataDir.Path })},
		{Name: "globals", Arg: "DUMP", Help: "first restore these roles and tablespaces, from pg_dumpall -g; also with -d", Own: true, modes: making,
			set: once(func(p *parser) *string { return &p.Options.Globals })},
		{Name: "pg-bin", Arg: "DIR", Help: "where initdb and postgres are (default: the dump's version, if it is installed)", Own: true, modes: making,
			set: once(func(p *parser) *string { return &p.Options.DataDir.Bin })},
		{Name: "initdb", Arg: "OPTIONS", Help: "pass options to initdb, such as --locale=C or -c NAME=VALUE; repeatable", Own: true, modes: making, set: filled(addInitdb)},
		{Name: "tablespace", Arg: "NAME=DIR", Help: "put a tablespace there (default: inside the data directory); repeatable", Own: true, modes: making, set: placeTablespace},
		{Name: "pages", Arg: "auto|on|off", Help: "write tables and indexes without the server (auto: tables from 1 MiB)", Choices: switchWords, Own: true, modes: making,
			set: choose(func(p *parser, i int) { p.Options.DataDir.Pages = restore.Pages(i) })},
		{Name: "drill", Help: "restore into a temporary directory, check the result, and remove it", Own: true, modes: Restore, set: present},
		{Name: "check", Arg: "FILE", Help: "with --drill, run these queries, each of which must return true", Own: true, modes: Restore,
			set: once(func(p *parser) *string { return &p.Checks.Queries })},
		{Name: "max-age", Arg: "TIME", Help: "with --drill, fail if the dump is older than this, as in 26h or 7d", Own: true, modes: Restore, set: setMaxAge},
	}
}

func addInitdb(p *parser, f Flag, value string) error {
	words, err := shellquote.Split(value)
	if err != nil {
		return fmt.Errorf("option %s: %w; quote as in the shell", f.Label(), err)
	}
	p.Options.DataDir.Initdb = append(p.Options.DataDir.Initdb, words...)
	return nil
}

func placeTablespace(p *parser, f Flag, value string) error {
	name, dir, _ := strings.Cut(value, "=")
	places := &p.Options.DataDir.Tablespaces
	switch {
	case name == "" || dir == "":
		return invalidValue(f, value, "NAME=DIR")
	case (*places)[name] != "":
		return fmt.Errorf("option %s names %q twice", f.Label(), name)
	case *places == nil:
		*places = map[string]string{}
	}
	(*places)[name] = dir
	return nil
}

func setMaxAge(p *parser, f Flag, value string) error {
	age, err := time.ParseDuration(value)
	if text, inDays := strings.CutSuffix(value, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(text, 10, 16)
		age = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || age <= 0 {
		return invalidValue(f, value, "a time with its unit, such as 90m, 26h or 7d")
	}
	p.Checks.MaxAge = age
	return nil
}
