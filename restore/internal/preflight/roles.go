package preflight

import (
	"maps"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/restore/option"
)

// checkRoles finds the missing owners, grantees, and roles of policies, settings and user mappings.
func (c *checker) checkRoles() {
	needed, provided := users{}, c.rolesOfFirstFile()
	// spared holds, for each role, the options that would do without its uses. "" stands for a use that none does without.
	spared := map[string]names{}
	use := func(role string, it *selection.Item, sparing string) {
		if !c.target.roles.lacks(role) || provided[role] {
			return
		}
		needed.add(role, it)
		if spared[role] == nil {
			spared[role] = names{}
		}
		spared[role][sparing] = true
	}
	for _, it := range c.in.Items {
		if setsOwner(it, c.options) {
			use(it.Owner.String, it, "--no-owner")
		}
		sparing := ""
		if it.IsACL() {
			sparing = "--no-privileges"
		}
		for _, role := range rolesIn(c.in.Generator.Dialect(), it) {
			use(role, it, sparing)
		}
	}
	for role, items := range needed.sorted {
		p := Problem{
			Topic: MissingRole, Name: role, Fails: []Class{Access},
			Message: missingMessage("role", role, onServer, len(items)),
			Cure:    "run CREATE ROLE " + c.ident(role) + " NOLOGIN",
		}
		if options := spared[role]; !options[""] {
			p.Cure += ", or pass " + strings.Join(slices.Sorted(maps.Keys(options)), " and ")
		}
		p.Cure += ", or name another with --map-role"
		var uncreatable []*selection.Item
		if spared[role]["--no-owner"] && c.options.UseSetSessionAuthorization {
			uncreatable = c.in.Items // failing to become a user ends the run
		}
		c.report(p, uncreatable...)
	}
}

func setsOwner(it *selection.Item, opts *option.Statements) bool {
	if it.Owner.String == "" || opts.NoOwner {
		return false
	}
	if it.Text != nil {
		return slices.ContainsFunc(it.Text.Statements, func(st psql.Statement) bool { return st.Purpose == psql.SetsOwner })
	}
	return it.DropStmt != ""
}

// rolesIn returns the roles that an entry's own SQL names.
func rolesIn(d sqltext.Dialect, it *selection.Item) []string {
	if !it.IsACL() && it.Kind != kind.Policy && it.Kind != kind.UserMapping && it.Kind != kind.DatabaseProperties {
		return nil
	}
	return rolesNamed(d, it.Defn)
}

func rolesNamed(d sqltext.Dialect, sql string) (roles []string) {
	for _, role := range stmt.Roles(d, sql) {
		if !role.IsString && role.Name != "public" { // the server stores a setting whose role is missing
			roles = append(roles, role.Name)
		}
	}
	return roles
}

// rolesOfFirstFile returns the names in a --sql-before that is yet to run. It may create roles in a DO block.
func (c *checker) rolesOfFirstFile() names {
	provided := names{}
	for _, sql := range c.in.Before {
		for word := range stmt.Words(psql.DefaultDialect(), sql) {
			name, _ := c.in.Generator.Encoding().FromUTF8(word)
			provided[name] = true
		}
	}
	return provided
}
