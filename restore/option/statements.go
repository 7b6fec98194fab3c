package option

// Statements shapes the SQL, for scripts and connections alike, as
// pg_restore's options of the same names do.
type Statements struct {
	Clean, IfExists, Create bool

	NoOwner                    bool
	UseSetSessionAuthorization bool
	NoTablespaces              bool
	NoTableAccessMethod        bool
	DisableTriggers            bool
	EnableRowSecurity          bool
	Superuser                  string
	Role                       string
	// SearchPath lists schemas as SET does, in UTF-8. They follow those that the dump's own path has, which is mostly none.
	SearchPath string

	SingleTransaction bool
	TransactionSize   int

	// RestrictKey and Verbose apply to scripts; Verbose also to listings, and has
	// a restore name the sessions that block its drops, as OnProgress does.
	RestrictKey string
	Verbose     bool
}
