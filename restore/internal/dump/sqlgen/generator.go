// Package sqlgen makes the statements that restore an archive's entries, for
// scripts and connections alike. It does no I/O.
package sqlgen

import (
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/restore/option"
)

// Kind says what a Statement does.
type Kind uint8

// The kinds of statement. The failure of an Authorization is fatal.
const (
	SetState Kind = iota // changes a setting that State remembers
	Authorization
	Definition
	Owner
	Drop
	Trigger
)

// Statement is one query.
type Statement struct {
	SQL  string
	Kind Kind
	// Actions is what --transaction-size counts for the statement, on top of the
	// one action that each restored or dropped entry counts when it is done.
	Actions int
	// PerObject marks one of a run of statements that differ only in a large
	// object's OID; --transaction-size may commit after each. LastObject ends the run.
	PerObject, LastObject bool
	// Warning, if set, is for the user.
	Warning string
	// Line is where plain SQL has the statement, and Setting what it sets there. Both may be zero.
	Line    int64
	Setting *psql.Setting
}

// Setting is one statement of those that start a session.
type Setting struct {
	Name string // the server parameter
	SQL  string
}

// Generator makes statements for one archive. It is safe for concurrent use.
type Generator struct {
	opts       option.Statements
	sel        *selection.Selection
	version    archive.Version
	dialect    sqltext.Dialect
	searchPath string        // the archive's own statement; without one, each entry sets the path
	script     *psql.Session // for plain SQL
}

// New returns a Generator for the entries of an archive.
func New(toc *archive.TOC, sel *selection.Selection, opts option.Statements) (*Generator, error) {
	dialect, err := DialectOf(toc)
	if err != nil {
		return nil, err
	}
	g := &Generator{opts: opts, sel: sel, version: toc.Version, dialect: dialect}
	for _, it := range sel.Items {
		if it.Kind == kind.SearchPath {
			g.searchPath = it.Defn
		}
	}
	if g.searchPath != "" && opts.SearchPath != "" {
		own, _ := stmt.ParseSetting(dialect, g.searchPath)
		g.searchPath = g.extendedPath(own.Values...) + "\n"
	}
	return g, nil
}

// DialectOf reads an archive's encoding and string syntax from its setting entries.
func DialectOf(toc *archive.TOC) (sqltext.Dialect, error) {
	var dialect sqltext.Dialect
	for _, e := range toc.Entries {
		known := true
		switch kind.Of(e.Desc) {
		case kind.Encoding:
			dialect.Encoding, known = sqltext.LookupEncoding(settingValue(e.Defn))
		case kind.StdStrings:
			value := settingValue(e.Defn)
			dialect.StandardStrings, known = value == "on", value == "on" || value == "off"
		}
		if !known {
			return dialect, diag.Damagef("invalid %s item %.80q: the archive is damaged", e.Desc, e.Defn)
		}
	}
	return dialect, nil
}

// settingValue returns the string that a SET statement assigns, or "".
func settingValue(set string) string {
	setting, _ := stmt.ParseSetting(sqltext.Dialect{}, set)
	return strings.Join(setting.Values, ",")
}

// Options returns what the Generator was made with.
func (g *Generator) Options() *option.Statements { return &g.opts }

// Dialect returns how the archive's text is written, and so every statement.
func (g *Generator) Dialect() sqltext.Dialect { return g.dialect }

// Encoding returns the encoding of the Dialect.
func (g *Generator) Encoding() sqltext.Encoding { return g.dialect.Encoding }

// StandardStrings reports whether a backslash in a string literal stands for itself.
func (g *Generator) StandardStrings() bool { return g.dialect.StandardStrings }

// Ident returns a name as an SQL identifier, quoted only if it must be.
func (g *Generator) Ident(name string) string { return g.dialect.Encoding.Ident(name) }

// Qualified returns a name as SQL, with its schema if it has one.
func (g *Generator) Qualified(schema, name string) string {
	return g.dialect.Encoding.Qualified(schema, name)
}

// Session returns what every connection sends first, in order.
func (g *Generator) Session() []Setting {
	if g.script != nil {
		return g.scriptSession()
	}
	var all []Setting
	set := func(name, value string) { all = append(all, Setting{name, "SET " + name + " = " + value + ";\n"}) }
	set("statement_timeout", "0")
	set("lock_timeout", "0")
	set("idle_in_transaction_session_timeout", "0")
	set("transaction_timeout", "0")
	set("client_encoding", "'"+g.dialect.Encoding.Name()+"'")
	set("standard_conforming_strings", onOff(g.dialect.StandardStrings))
	if g.opts.Role != "" {
		all = append(all, Setting{"role", "SET ROLE " + g.Ident(g.opts.Role) + ";\n"})
	}
	if g.searchPath != "" {
		all = append(all, Setting{"search_path", g.searchPath})
	}
	set("check_function_bodies", "false")
	set("xmloption", "content")
	set("client_min_messages", "warning")
	if !g.dialect.StandardStrings {
		set("escape_string_warning", "off")
	}
	set("row_security", onOff(g.opts.EnableRowSecurity))
	return all
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
