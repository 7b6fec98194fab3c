package advice

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

func lockedTriggers(r *Run, _ *failure) (string, []cure) {
	return "only a superuser may turn off the triggers of foreign keys", []cure{
		suggest(cmp.Or(r.foreseenCure(preflight.LockedTriggers, ""), "connect as one")),
		suggest("leave out --disable-triggers").removing("--disable-triggers"),
	}
}

func closedSchema(f *failure) string {
	name, closed := strings.CutPrefix(f.Message, "permission denied for schema ")
	return when(closed, name)
}

func grantOnSchema(r *Run, f *failure) (string, []cure) {
	name := closedSchema(f)
	grant := "have its owner run GRANT USAGE, CREATE ON SCHEMA " + ident(name) + " TO the restoring role"
	return "schema " + name + " is closed to the restoring role", []cure{suggest(cmp.Or(r.foreseenCure(preflight.NoRight, name), grant))}
}

func deniedPermission(r *Run, f *failure) (string, []cure) {
	return "permission was denied", []cure{
		skipOption(f),
		when(f.creates(kind.Extension) && !r.in.Findings.Superuser, suggest("have a superuser create the extension first")),
		when(!r.in.Findings.Superuser, suggest("connect as a superuser")),
	}
}

// foreignExtension returns the extension that could not be dropped, for want of owning it.
func foreignExtension(f *failure) string {
	name, foreign := strings.CutPrefix(f.Message, "must be owner of extension ")
	return when(foreign, name)
}

func excludeExtension(_ *Run, f *failure) (string, []cure) {
	pattern := foreignExtension(f)
	if strings.Trim(pattern, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		pattern = shellquote.Join(`"` + strings.ReplaceAll(pattern, `"`, `""`) + `"`)
	}
	// Another extension may have been excluded already, so this counts as adding no option.
	return "extension " + foreignExtension(f) + " belongs to another role", []cure{
		suggest("pass --exclude-extension=" + pattern + " to leave it as it is").adding("--exclude-extension=" + pattern),
	}
}

// grantorOf returns the role in the GRANTED BY of a membership.
func (r *Run) grantorOf(f *failure) string {
	grantor, _ := stmt.Grantor(r.in.Dialect, f.Command)
	return when(f.kind == kind.Policy, grantor)
}

func unfitGrantor(r *Run, f *failure) (string, []cure) {
	grantor := ident(r.grantorOf(f))
	return "since PostgreSQL 16, the grantor of a membership needs ADMIN OPTION on the role", []cure{
		suggest("run the GRANT without its GRANTED BY " + grantor), suggest("give " + grantor + " that option first"),
	}
}

var needsMembership = regexp.MustCompile(`^must be (?:able to SET ROLE|member of role) "(.+)"$`)

// closedRole returns the owner that the restoring role may not act as.
func closedRole(f *failure) string {
	if match := needsMembership.FindStringSubmatch(f.Message); match != nil {
		return match[1]
	}
	return ""
}

func joinOwner(_ *Run, f *failure) (string, []cure) {
	return "permission was denied", []cure{
		skipOption(f), suggest("run GRANT " + ident(closedRole(f)) + " TO CURRENT_USER first, if you may"), suggest("connect as a superuser"),
	}
}
