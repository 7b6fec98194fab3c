package preflight

import (
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Findings is all that the checks found.
type Findings struct {
	// Problems holds all that was found, though the warnings of one topic are bounded.
	Problems []Problem
	// Occupied holds the tables that have rows, will not be dropped, and are to get more.
	// Its names are in the archive's encoding.
	Occupied map[sqltext.Name]bool
	// Keyless holds the tables that were to be created, and that have rows which a load would double.
	Keyless map[sqltext.Name]bool

	// Superuser says that the restoring role is one.
	Superuser bool

	MissingTablespaces map[string]bool
	// AsReplica holds the tables whose triggers the role can turn off only through session_replication_role.
	AsReplica map[sqltext.Name]bool
}

// Problem is one thing that will fail, or do harm without failing. Its text is UTF-8.
type Problem struct {
	Topic Topic
	// Name is the object at fault, without quotes, as in "app" or "public.orders".
	Name    string
	Message string
	// Cure is "" if there is no sure one.
	Cure string
	// Fails holds the classes of the errors that are foreseen. It is empty if there will be none.
	Fails []Class
	// Stops says that the run must not begin.
	Stops bool
}

// Class sorts errors by what they cost.
type Class string

// The classes.
const (
	Data    Class = "data"
	Schema  Class = "schema"
	Access  Class = "access"
	Comment Class = "comment"
)

// ClassOf returns the class of an error in an entry's own SQL.
func ClassOf(k kind.Kind) Class {
	switch k {
	case kind.TableData, kind.MaterializedViewData, kind.SequenceSet, kind.Blob, kind.BlobMetadata, kind.Blobs:
		return Data
	case kind.ACL, kind.ACLLanguage, kind.DefaultACL, kind.Policy, kind.RowSecurity, kind.SecurityLabel, kind.UserMapping:
		return Access
	case kind.Comment, kind.BlobComments:
		return Comment
	}
	return Schema
}

// Topic says what sort of problem one is. Its value completes "20 more ...".
type Topic string

// The topics.
const (
	MissingRole       Topic = "roles are missing"
	MissingSchema     Topic = "schemas are missing"
	MissingExtension  Topic = "extensions are missing"
	MissingTablespace Topic = "tablespaces are missing"
	MissingLocale     Topic = "locales are missing"
	MissingObject     Topic = "types and functions are missing"
	ExistingObject    Topic = "objects exist already"
	NotCreatable      Topic = "objects would be dropped for good"
	OtherEncoding     Topic = "encodings differ"
	OtherColumns      Topic = "tables have other columns than the dump"
	NoRight           Topic = "rights are missing"
	LockedTriggers    Topic = "triggers cannot be turned off"
	FullLockTable     Topic = "transactions take too many locks"
	OccupiedTable     Topic = "tables already hold rows"
	DoubledRows       Topic = "tables would hold their rows twice"
	CannotPickRows    Topic = "rows cannot be picked"
	BlockedDrop       Topic = "objects cannot be dropped"
	NotRestored       Topic = "tables lose objects that will not come back"
)

// About returns the problems of one topic.
func (s *Findings) About(topic Topic) []Problem {
	var problems []Problem
	for _, p := range s.Problems {
		if p.Topic == topic {
			problems = append(problems, p)
		}
	}
	return problems
}
