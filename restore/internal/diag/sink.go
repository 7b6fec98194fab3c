package diag

// Sink receives messages in UTF-8. Its functions may be called from any goroutine.
type Sink struct {
	// Info is what pg_restore prints under -v.
	Info func(message string)
	// Warn takes the way out as its hint, or "" if there is none.
	Warn func(message, hint string)
}

// Quiet drops every message.
var Quiet = Sink{Info: func(string) {}, Warn: func(string, string) {}}
