package preflight

import (
	"maps"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// checkRoles finds the missing owners, grantees, and roles of policies, settings and user mappings.
func (c *checker) checkRoles() {
	needed := users{}
	// spared holds, for each role, the options that would do without its uses. "" stands for a use that none does without.
	spared := map[string]names{}
	use := func(role string, it *selection.Item, option string) {
		if !c.target.roles.lacks(role) {
			return
		}
		needed.add(role, it)
		if spared[role] == nil {
			spared[role] = names{}
		}
		spared[role][option] = true
	}
	for _, it := range c.in.Items {
		if c.setsOwner(it) {
			use(it.Owner.String, it, "--no-owner")
		}
		option := ""
		if it.IsACL() {
			option = "--no-privileges"
		}
		for _, role := range c.rolesIn(it) {
			use(role, it, option)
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

func (c *checker) setsOwner(it *selection.Item) bool {
	if it.Owner.String == "" || c.options.NoOwner {
		return false
	}
	if it.Text != nil {
		return slices.ContainsFunc(it.Text.Statements, func(st psql.Statement) bool { return st.Purpose == psql.SetsOwner })
	}
	return it.DropStmt != ""
}

// rolesIn returns the roles that an entry's own SQL names.
func (c *checker) rolesIn(it *selection.Item) (roles []string) {
	if !it.IsACL() && it.Kind != kind.Policy && it.Kind != kind.UserMapping && it.Kind != kind.DatabaseProperties {
		return nil
	}
	for _, role := range stmt.Roles(c.in.Generator.Dialect(), it.Defn) {
		if !role.IsString && role.Name != "public" { // the server stores a setting whose role is missing
			roles = append(roles, role.Name)
		}
	}
	return roles
}
