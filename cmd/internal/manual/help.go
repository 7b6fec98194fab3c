// Package manual renders the flag definitions as a help text, a man page
// and shell completions. Its test writes the tables of docs/options.md.
package manual

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
	"github.com/pgrush/pgrush/cmd/internal/text"
)

const (
	tagline     = "restore a PostgreSQL database from a pg_dump archive, fast"
	description = "pgrush takes pg_restore's options and archives, and builds the same database. " +
		"ARCHIVE is a custom, directory or tar archive, or plain SQL, as a path or an http, https or s3 URL; without it, standard input is read."
	sizes      = "A SIZE is a number with an optional unit, such as 512KiB, 4MB or 1g. Every unit is a power of 1024."
	exitStatus = "The exit status is 0 when everything asked for was done, but for errors that --fail-on lets pass, and 1 otherwise."
)

var examples = []struct{ purpose, command string }{
	{"Restore with four connections", "pgrush -j4 -d mydb backup.dump"},
	{"Replace what the database holds", "pgrush -j auto --clean --if-exists -d mydb backup.dump"},
	{"Restore so that the same command continues after an interruption", "pgrush -j4 --resume -d mydb backup.dump"},
	{"Restore a plain SQL dump, or pg_dumpall's output", "pgrush -j4 -d mydb backup.sql.gz"},
	{"Make a data directory that is ready to start", "pgrush -D /srv/pgdata --globals=globals.sql backup.dump"},
	{"Prove that last night's dump restores", "pgrush --drill --max-age=26h --report=audit.json backup.dump"},
	{"Check an archive without a server", "pgrush --verify backup.dump"},
	{"Print one table as SQL", "pgrush -n public -t orders -f - backup.dump"},
	{"Bring one table back, beside the live one", "pgrush -t orders --into-schema=rescue -d mydb backup.dump"},
	{"Replace a database that is in use with a masked copy", "pgrush -j4 --swap --sql-after=mask.sql -d staging backup.dump"},
	{"Tune the reads", "pgrush -io=uring --window=4MiB -j4 -d mydb backup.dump"},
}

// synopsis spells a flag as in "-j, --jobs=N".
func synopsis(f cmdline.Flag) string {
	s := "--" + f.Name
	if f.Short != "" {
		s = "-" + f.Short + ", " + s
	}
	if f.Alias != "" {
		s += ", --" + f.Alias
	}
	if f.Arg != "" {
		s += "=" + f.Arg
	}
	return s
}

// Help returns the text of --help.
func Help() string {
	const width, column = 79, 30
	var b strings.Builder
	paragraph := func(s string) { b.WriteString("\n" + strings.Join(text.Wrap(s, width), "\n") + "\n") }

	b.WriteString("pgrush: " + tagline + ".\n\nUsage:\n  pgrush [OPTION]... [ARCHIVE]\n")
	paragraph(description + " Options marked + are pgrush's own.")
	for _, g := range cmdline.Groups() {
		b.WriteString("\n" + g.Title + ":\n")
		for _, f := range g.Flags {
			left := "  "
			if f.Own {
				left = "+ "
			}
			if f.Short == "" {
				left += "    "
			}
			left += synopsis(f)
			if len(left) > column-2 {
				b.WriteString(left + "\n")
				left = ""
			}
			for _, line := range text.Wrap(f.Help, width-column) {
				fmt.Fprintf(&b, "%-*s%s\n", column, left, line)
				left = ""
			}
		}
	}
	b.WriteString("\nExamples:\n")
	for _, e := range examples {
		fmt.Fprintf(&b, "  # %s\n  %s\n", e.purpose, e.command)
	}
	paragraph(sizes + " " + exitStatus)
	return b.String()
}

// Generate returns the document that one of --generate's choices names.
func Generate(document, version string) string {
	switch document {
	case "bash":
		return bash()
	case "zsh":
		return zsh()
	case "fish":
		return fish()
	default:
		return manPage(version)
	}
}
