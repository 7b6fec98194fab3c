package session

import (
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Fit takes generated SQL for this session, less the settings that its server does not know.
func (s *Session) Fit(generated []sqlgen.Statement) []sqlgen.Statement {
	fitted := make([]sqlgen.Statement, 0, len(generated))
	for _, g := range generated {
		if g.Warning != "" {
			s.notify.Warn(s.gen.Encoding().ToUTF8(g.Warning), "")
		}
		if g.Kind == sqlgen.SetState && g.Line == 0 && !s.Server().Knows(stmt.ParameterOf(s.gen.Dialect(), g.SQL)) {
			continue
		}
		if g.Kind == sqlgen.SetState {
			g.SQL = s.withCheckedText(g.SQL)
		}
		s.switched = s.switched || g.Kind == sqlgen.Authorization
		fitted = append(fitted, g)
	}
	return fitted
}

// IsUser reports whether the session is known to act as the given role.
func (s *Session) IsUser(role string) bool { return !s.switched && role == s.target.user }

// MayHaveSwitchedUser reports whether the session may no longer be the user that it started as.
func (s *Session) MayHaveSwitchedUser() bool { return s.switched }

// WithoutParallelWorkers makes a statement run in one process. The settings end with its transaction.
func (s *Session) WithoutParallelWorkers(sql string) string {
	for _, name := range []string{"max_parallel_maintenance_workers", "max_parallel_workers_per_gather"} {
		if s.Server().Knows(name) {
			sql = "SET LOCAL " + name + " = 0; " + sql
		}
	}
	return sql
}
