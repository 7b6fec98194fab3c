package stmt

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Action is the first thing that an ALTER does.
type Action uint8

// The actions that some caller tells apart.
const (
	OtherAction Action = iota
	Rename
	RenamePart // a column or a constraint
	SetSchema
	SetOwner
	SetAccessMethod
	SetStatistics
	SetTemplate
	OwnedBy
	Attach
	AddConstraint
	AddForeignKeyConstraint
	DropConstraint
	AlterColumn
	SetDefault
	DropDefault
	AddTable  // to a publication
	AddSchema // to a publication
	DropPart  // anything but a constraint
	DependOnExtension
	EnableRowSecurity
	DisableAllTriggers
	Mark // any other CLUSTER, REPLICA, ENABLE or DISABLE
)

// Marks reports whether the action is of the sort that pg_dump writes after an index, a key, a trigger or a rule.
func (a Action) Marks() bool { return a == Mark || a == EnableRowSecurity || a == DisableAllTriggers }

// Alteration is what an ALTER says after its object.
type Alteration struct {
	Action Action
	// Element is the constraint or column that the Action is about.
	Element string
	// Other is the second object that it names: the new name or schema, the partition,
	// the referenced table, the table that comes to own a sequence, or what a publication gains or loses.
	Other sqltext.Name
	// These come from any of its actions. TiesSequence stands for OWNED BY.
	Owner            string
	IdentitySequence sqltext.Name
	TiesSequence     bool
}

// actionWords holds the words that start an Action. Where one starts another, the longer is first.
var actionWords = [...][]string{
	Rename: {"RENAME", "TO"}, RenamePart: {"RENAME"}, SetSchema: {"SET", "SCHEMA"}, SetOwner: {"OWNER", "TO"},
	SetAccessMethod: {"SET", "ACCESS", "METHOD"}, SetStatistics: {"SET", "STATISTICS"}, OwnedBy: {"OWNED", "BY"}, Attach: {"ATTACH", "PARTITION"},
	AddConstraint: {"ADD", "CONSTRAINT"}, DropConstraint: {"DROP", "CONSTRAINT"}, AlterColumn: {"ALTER", "COLUMN"},
	AddTable: {"ADD", "TABLE"}, AddSchema: {"ADD", "TABLES", "IN", "SCHEMA"}, DropPart: {"DROP"}, DependOnExtension: {"DEPENDS"},
	EnableRowSecurity: {"ENABLE", "ROW", "LEVEL", "SECURITY", ";"}, DisableAllTriggers: {"DISABLE", "TRIGGER", "ALL", ";"},
}

// readAlteration reads on from the object.
func (sum *Summary) readAlteration(s *sqltext.Scanner, schema string) {
	first := *s
	if s.AtAny("CLUSTER", "REPLICA", "ENABLE", "DISABLE") {
		sum.Action = Mark
	}
	for action, words := range actionWords {
		if words != nil && first.Accept(words...) {
			sum.Action = Action(action)
			break
		}
	}
	sum.readOperand(&first, schema)
	// What is renamed may have any name, and nothing else follows it.
	for sum.Action != RenamePart && !s.Done() && !s.At(";") {
		switch {
		case s.Accept(","):
			sum.Several = true
		case s.Accept("OWNER", "TO"):
			sum.Owner, _ = s.Identifier()
		case s.Accept("OWNED", "BY"):
			sum.TiesSequence = true
		case s.Accept("IDENTITY", "(", "SEQUENCE", "NAME"):
			sum.IdentitySequence, _ = s.Name(schema)
		default:
			s.Skip()
		}
	}
}

// readOperand reads on from the words of the first action.
func (sum *Summary) readOperand(s *sqltext.Scanner, schema string) {
	switch sum.Action {
	case Rename:
		sum.Other.Name, _ = s.Identifier()
	case SetSchema, AddSchema:
		sum.Other.Schema, _ = s.Identifier()
	case OwnedBy:
		sum.Other = columnsTable(s, schema)
	case Attach, AddTable:
		sum.Other = readName(s, schema)
	case DropPart:
		if s.Accept("TABLE") {
			sum.Other = readName(s, schema)
		}
	case AddConstraint, DropConstraint, AlterColumn:
		sum.IfExists = s.Accept("IF", "EXISTS") || sum.IfExists
		switch sum.Element, _ = s.Identifier(); {
		case s.Accept("FOREIGN", "KEY"):
			s.Seek("REFERENCES")
			sum.Action, sum.Other = AddForeignKeyConstraint, readName(s, schema)
		case s.Accept("SET", "DEFAULT"):
			sum.Action = SetDefault
		case s.Accept("DROP", "DEFAULT"):
			sum.Action = DropDefault
		}
	}
}

// WithTriggers changes the verb of ALTER TABLE name DISABLE TRIGGER ALL, or of its opposite.
func WithTriggers(d sqltext.Dialect, sql, verb string) string {
	s := d.Scan(sql)
	s.Advance()
	readObject(s, "")
	return sql[:s.Span().Start] + verb + sql[s.Span().End:]
}
