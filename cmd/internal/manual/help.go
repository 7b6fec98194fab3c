// Package manual renders the flag definitions as a help text, a man page
// and shell completions. Its test writes the tables of docs/options.md.
package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
	"github.com/pgrush/pgrush/cmd/internal/text"
)

const (
	tagline     = "restore a PostgreSQL database from a pg_dump archive, fast"
	description = "pgrush takes pg_restore's options and archives, and builds the same database. " +
		"ARCHIVE is a custom, directory or tar archive, or plain SQL, as a path or an http, https or s3 URL; without it, standard input is read. " +
		"It may be compressed, encrypted, or inside a zip or a tar."
	sizes      = "A SIZE is a number with an optional unit, such as 512KiB, 4MB or 1g. Every unit is a power of 1024."
	exitStatus = "The exit status is 0 when everything asked for was done, but for errors that --fail-on lets pass, and 1 otherwise. " +
		"Under --compare it is 0 only if nothing differs."
)

type example struct{ purpose, command string }

// commonJobs lead the help text, and commonOptions are those that serve them.
var (
	commonJobs = []example{
		{"Restore into a new or empty database", "pgrush -d mydb backup.dump"},
		{"Go on after an interruption", "pgrush --resume -d mydb backup.dump"},
		{"Restore without the source's roles, as on a hosted server", "pgrush -O -x -h HOST -U USER -d mydb backup.sql.gz"},
		{"Replace what a database holds", "pgrush -j4 --clean --if-exists -d mydb backup.dump"},
		{"Bring one table back, beside the live one", "pgrush -t orders --into-schema=rescue -d mydb backup.dump"},
		{"See what the newest backup would do, and change nothing", "pgrush --dry-run --latest -d mydb s3://backups/nightly/"},
	}
	commonOptions = []string{
		"dbname", "host", "username", "jobs", "clean", "if-exists", "no-owner", "no-privileges", "table", "into-schema", "resume", "latest", "dry-run",
	}
)

// examples are those of the man page.
var examples = append(slices.Clone(commonJobs), []example{
	{"Restore pg_dumpall's output", "pgrush -d postgres cluster.sql.gz"},
	{"Restore one dump of an encrypted backup", "pgrush --identity=key.txt --member=db/database.sql.gz -d mydb backup.tar.age"},
	{"Make a data directory that is ready to start", "pgrush -D /srv/pgdata --globals=globals.sql backup.dump"},
	{"Prove that last night's dump restores", "pgrush --drill --latest --max-age=26h --report=audit.json /srv/backups"},
	{"Check an archive without a server", "pgrush --verify backup.dump"},
	{"Print one table as SQL", "pgrush -n public -t orders -f - backup.dump"},
	{"Replace a database that is in use with a masked copy", "pgrush --swap --mask=users.email=email -d staging backup.dump"},
	{"Find what differs between a database and its dump", "pgrush --compare --differences=rows.jsonl -d mydb backup.dump"},
	{"Tune the reads", "pgrush -io=uring --window=4MiB -j4 -d mydb backup.dump"},
}...)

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

const helpWidth, helpColumn = 79, 30

// Help returns the text of --help.
func Help() string {
	var b strings.Builder
	paragraph := func(s string) { b.WriteString("\n" + strings.Join(text.Wrap(s, helpWidth), "\n") + "\n") }

	b.WriteString("pgrush: " + tagline + ".\n\nUsage:\n  pgrush [OPTION]... [ARCHIVE]\n\nCommon jobs:\n")
	for _, e := range commonJobs {
		fmt.Fprintf(&b, "  # %s\n  %s\n", e.purpose, e.command)
	}
	common, rest := splitCommon(cmdline.Groups())
	writeGroup(&b, cmdline.Group{Title: "Common options (+ marks those that pg_restore lacks)", Flags: common})
	paragraph(description + " The other options follow. The man page has more examples, and the environment variables: pgrush --generate=man | man -l -")
	for _, g := range rest {
		writeGroup(&b, g)
	}
	paragraph(sizes + " " + exitStatus)
	return b.String()
}

// splitCommon takes the commonOptions out of their groups.
func splitCommon(groups []cmdline.Group) (common []cmdline.Flag, rest []cmdline.Group) {
	common = make([]cmdline.Flag, len(commonOptions))
	for _, g := range groups {
		g.Flags = slices.DeleteFunc(g.Flags, func(f cmdline.Flag) bool {
			place := slices.Index(commonOptions, f.Name)
			if place >= 0 {
				common[place] = f
			}
			return place >= 0
		})
		rest = append(rest, g)
	}
	return common, rest
}

func writeGroup(b *strings.Builder, g cmdline.Group) {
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
		if len(left) > helpColumn-2 {
			b.WriteString(left + "\n")
			left = ""
		}
		for _, line := range text.Wrap(f.Help, helpWidth-helpColumn) {
			fmt.Fprintf(b, "%-*s%s\n", helpColumn, left, line)
			left = ""
		}
	}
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
