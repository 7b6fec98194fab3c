package cmdline

import (
	"fmt"
	"regexp"
	"strings"
)

func partialFlags() []Flag {
	const (
		naming = reading &^ Verify &^ Compare
		// A script is refused by package restore, which says why.
		loading = Restore | DryRun | Script
	)
	return []Flag{
		{Name: "with-dependents", Help: "with -t, also the table's partitions, keys, indexes and all it needs", Own: true, modes: reading,
			set: enable(func(p *parser) *bool { return &p.Options.Select.WithDependents })},
		{Name: "into-schema", Arg: "NAME", Help: "restore a copy of the selected tables into this schema", Own: true, modes: naming,
			set: once(func(p *parser) *string { return &p.Options.Rename.IntoSchema })},
		{Name: "exclude-table", Arg: "PATTERN", Help: "skip these tables and all that belongs to them; repeatable", Own: true, modes: reading,
			set: collect(func(p *parser) *[]string { return &p.Options.Select.ExcludeTables })},
		{Name: "exclude-table-data", Arg: "PATTERN", Help: "create these tables empty; repeatable", Own: true, modes: reading,
			set: collect(func(p *parser) *[]string { return &p.Options.Select.ExcludeTableData })},
		{Name: "exclude-extension", Arg: "PATTERN", Help: "skip these extensions; repeatable", Own: true, modes: naming | Compare,
			set: collect(func(p *parser) *[]string { return &p.Options.Select.ExcludeExtensions })},
		{Name: "where", Arg: "CONDITION", Help: "load only the rows that meet an SQL condition", Own: true, modes: loading,
			set: once(func(p *parser) *string { return &p.Options.Load.Where })},
		{Name: "on-conflict-do-nothing", Help: "skip the rows that the target has already", Own: true, modes: loading,
			set: enable(func(p *parser) *bool { return &p.Options.Load.OnConflictDoNothing })},
		{Name: "map-role", Arg: "OLD=NEW", Help: "use role NEW wherever the dump names OLD; repeatable", Own: true, modes: naming, set: mapRole},
	}
}

// once refuses an empty value, and a second one, which would silently take the first one's place.
func once(field func(*parser) *string) setter {
	return filled(func(p *parser, f Flag, value string) error {
		if *field(p) != "" {
			return fmt.Errorf("option %s may be given only once", f.Label())
		}
		*field(p) = value
		return nil
	})
}

// rolePair is two names, each as it is or in SQL's double quotes.
var rolePair = regexp.MustCompile(`^("(?:[^"]|"")+"|[^"=][^=]*)=("(?:[^"]|"")+"|[^"=][^=]*)$`)

func mapRole(p *parser, f Flag, value string) error {
	names := rolePair.FindStringSubmatch(value)
	if names == nil {
		return invalidValue(f, value, "OLD=NEW, with double quotes around a name that holds =")
	}
	old, role := unquoted(names[1]), unquoted(names[2])
	rename := &p.Options.Rename
	if earlier, mapped := rename.Roles[old]; mapped && earlier != role {
		return fmt.Errorf("option %s maps %q to both %q and %q", f.Label(), old, earlier, role)
	}
	if rename.Roles == nil {
		rename.Roles = map[string]string{}
	}
	rename.Roles[old] = role
	return nil
}

func unquoted(name string) string {
	if name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
}
