package restore

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/run/sieve"
)

// Rename gives roles and tables other names than the archive has. Names are in UTF-8, without quotes.
type Rename struct {
	// Roles maps the archive's roles to the target's.
	Roles map[string]string
	// IntoSchema makes a copy of the selected tables and their dependents in
	// this schema, which is created if need be.
	IntoSchema string
}

// maxNameBytes is the longest name that a server keeps whole.
const maxNameBytes = 63

func (o *Options) validateRewriting() error {
	s, schema := &o.Select, o.Rename.IntoSchema
	for old, role := range o.Rename.Roles {
		if old == "" || !isName(role) || old == "public" || role == "public" || role == "none" {
			return fmt.Errorf("option --map-role cannot map %q to %q: both must be names that a role can have", old, role)
		}
	}
	switch {
	case s.WithDependents && len(s.Tables) == 0 && schema == "":
		return errors.New("option --with-dependents requires option -t/--table")
	case schema == "":
	case !isName(schema) || strings.HasPrefix(schema, "pg_") || schema == selection.LedgerSchema:
		return fmt.Errorf("option --into-schema cannot use the name %q: it is reserved, or longer than %d bytes", schema, maxNameBytes)
	case o.Statements.Create:
		return errors.New("options --into-schema and -C/--create cannot be used together")
	case o.Load.Swap:
		return errors.New("options --into-schema and --swap cannot be used together")
	case len(s.Indexes)+len(s.Functions)+len(s.Triggers) > 0:
		return errors.New("option --into-schema moves whole tables, and cannot be used with -I, -P or -T")
	}
	_, err := s.patterns()
	return cmp.Or(err, sieve.CheckCondition(o.Load.Where))
}

func isName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && !strings.Contains(name, "\x00")
}

func (s *Selection) patterns() (patterns subset.Patterns, err error) {
	parse := func(texts []string, inSchema bool) (parsed []*subset.Pattern) {
		for _, text := range texts {
			pattern, invalid := subset.ParsePattern(text, inSchema)
			parsed, err = append(parsed, pattern), cmp.Or(err, invalid)
		}
		return parsed
	}
	patterns = subset.Patterns{Tables: parse(s.ExcludeTables, true), Data: parse(s.ExcludeTableData, true), Extensions: parse(s.ExcludeExtensions, false)}
	return patterns, err
}

// refuseRowFilter is for the work that has no server.
func (o *Options) refuseRowFilter() error {
	if o.Load.Where == "" && !o.Load.OnConflictDoNothing {
		return nil
	}
	return diag.Refusef("--where and --on-conflict-do-nothing need a server, which picks the rows and counts them; restore with -d, or leave them out")
}

// rewriting returns nil if no option changes the entries.
func (o *Options) rewriting(purpose dump.Purpose) *rewrite.Options {
	s := &o.Select
	note := s.WarnOfDependents && len(s.Tables) > 0 && !s.WithDependents && o.Rename.IntoSchema == ""
	if !o.has(rewrites) && !note && (purpose != dump.Comparing || len(s.Tables) == 0) {
		return nil
	}
	patterns, _ := s.patterns() // Validate has read them
	return &rewrite.Options{
		Roles: o.Rename.Roles, Exclude: patterns, WithDependents: s.WithDependents, IntoSchema: o.Rename.IntoSchema, Masks: o.Mask.set(), NoteLeftOut: note,
		Rows: selection.RowFilter{Where: o.Load.Where, OnlyMissing: o.Load.Where != "" || o.Load.OnConflictDoNothing},
	}
}
