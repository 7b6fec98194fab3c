package manual

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
)

var environment = []struct{ names, meaning string }{
	{"PGHOST, PGPORT, PGUSER, PGPASSWORD", "Supply what the options leave out. So do libpq's other variables, such as PGSSLMODE and PGOPTIONS."},
	{"PGPASSFILE", "The password file, in place of ~/.pgpass."},
	{"PGSERVICE, PGSERVICEFILE, PGSYSCONFDIR", "A service, and the files in which it is looked for."},
	{"AWS_PROFILE, AWS_REGION, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY", "Credentials for s3:// URLs. They are found as the AWS CLI finds them."},
	{"AWS_ENDPOINT_URL", "An S3 server other than Amazon's."},
	{"HTTPS_PROXY, HTTP_PROXY, NO_PROXY", "The proxy for URLs."},
	{"CURL_CA_BUNDLE, SSL_CERT_FILE, AWS_CA_BUNDLE", "Certificates to trust for URLs."},
	{"GNUPGHOME, GPG_TTY", "Passed to gpg, which decrypts GnuPG files."},
	{"TMPDIR", "The place of temporary copies of the input, and of the cluster of --drill."},
	{"PATH", "Where gpg is looked for, and initdb unless --pg-bin names its directory."},
	{"NO_COLOR", "Turns color off."},
	{"TERM", "If it is dumb, progress is a plain line now and then."},
}

func manPage(version string) string {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace
	var b strings.Builder
	section := func(title, body string) { fmt.Fprintf(&b, ".SH %s\n%s\n", title, roff(body)) }

	fmt.Fprintf(&b, ".TH PGRUSH 1 \"\" \"pgrush %s\" \"User Commands\"\n.nh\n.ad l\n", roff(version))
	section("NAME", "pgrush - "+tagline)
	b.WriteString(".SH SYNOPSIS\n.B pgrush\n[\\fIOPTION\\fR]... [\\fIARCHIVE\\fR]\n")
	section("DESCRIPTION", description+"\n.PP\nRestoring an archive runs the SQL of whoever made it.")
	section("OPTIONS", "Options may follow the archive, and a long one may be cut to any unambiguous prefix. "+
		"Those marked + are pgrush's own.\n.PP\n"+sizes)
	for _, g := range cmdline.Groups() {
		fmt.Fprintf(&b, ".SS %s\n", g.Title)
		for _, f := range g.Flags {
			mark := ""
			if f.Own {
				mark = " +"
			}
			fmt.Fprintf(&b, ".TP\n\\fB%s\\fR%s\n%s\n", roff(synopsis(f)), mark, roff(f.Help))
		}
	}
	section("EXIT STATUS", exitStatus)
	b.WriteString(".SH ENVIRONMENT\n")
	for _, v := range environment {
		fmt.Fprintf(&b, ".TP\n.B %s\n%s\n", roff(v.names), roff(v.meaning))
	}
	b.WriteString(".SH EXAMPLES\n")
	for _, e := range examples {
		fmt.Fprintf(&b, ".TP\n%s:\n.B %s\n", roff(e.purpose), roff(e.command))
	}
	b.WriteString(".SH SEE ALSO\n.BR pg_dump (1),\n.BR pg_restore (1),\n.BR psql (1)\n")
	return b.String()
}
