package datadir

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Locale is what a dump says of its database. Any field may be empty.
type Locale struct {
	Encoding, Collate, CType           string
	Provider, ProviderLocale, ICURules string
}

// encodingArgs and localeArgs are initdb's options for it.
func (l Locale) encodingArgs() []string { return []string{"--encoding=" + cmp.Or(l.Encoding, "UTF8")} }

func (l Locale) localeArgs() (args []string) {
	switch {
	case l.Collate != "":
		args = []string{"--locale=" + l.Collate, "--lc-ctype=" + cmp.Or(l.CType, l.Collate)}
	case l.Encoding != "" && l.Encoding != "UTF8":
		args = []string{"--locale=C"} // the environment's would hardly fit the encoding
	}
	if l.Provider != "" && l.Provider != "libc" {
		args = append(args, "--locale-provider="+l.Provider, "--"+l.Provider+"-locale="+l.ProviderLocale)
	}
	if l.ICURules != "" {
		args = append(args, "--icu-rules="+l.ICURules)
	}
	return args
}

const (
	configFile = workDir + "/postgresql.conf"
	// ownerMap is the name in pg_ident.conf under which the directory's owner is the superuser.
	ownerMap = "owner"
)

func (c *Cluster) initdbArgs(locale Locale) []string {
	o := c.options
	args := []string{"--pgdata=" + c.home.at(contentDir), "--username=" + c.cfg.Superuser, "--no-sync"}
	if !o.has("auth", "auth-local") {
		args = append(args, "--auth-local=peer")
	}
	if !o.has("auth", "auth-host") {
		args = append(args, "--auth-host=scram-sha-256")
	}
	if !o.has("encoding") {
		args = append(args, locale.encodingArgs()...)
	}
	if !o.choosesLocale() {
		args = append(args, locale.localeArgs()...)
	}
	if c.wal != nil {
		args = append(args, "--waldir="+c.wal.at(contentDir))
	}
	return append(args, o.passed...)
}

func (c *Cluster) initdb(ctx context.Context, locale Locale) error {
	var complaints bytes.Buffer
	cmd := c.command("initdb", c.initdbArgs(locale)...)
	cmd.Stderr = &complaints
	p, err := c.guard.start(cmd)
	if err != nil {
		return diag.Refusef("could not run initdb as user %s: %w; name programs that this user may run with --pg-bin", c.account.name, err)
	}
	select {
	case <-p.ended:
	case <-ctx.Done():
		p.abort()
		return ctx.Err()
	}
	if p.err != nil {
		return c.explainInitdb(cmp.Or(strings.TrimSpace(complaints.String()), p.err.Error()), locale)
	}
	if err := c.home.root.Rename(contentDir+"/postgresql.conf", configFile); err != nil {
		return err
	}
	return c.configure()
}

func (c *Cluster) explainInitdb(complaint string, locale Locale) error {
	cure := "--initdb passes options to it"
	switch {
	case strings.Contains(complaint, "Permission denied") && c.account.isOther():
		cure = fmt.Sprintf("it ran as user %s, who must be able to reach that path", c.account.name)
	case strings.Contains(complaint, "locale") && !c.options.choosesLocale() && locale.Collate != "":
		cure = fmt.Sprintf("the dump's database needs %s; install that, or choose another, as in --initdb=--locale=C", strings.Join(locale.localeArgs(), " "))
	case strings.Contains(complaint, "locale"):
		cure = "choose a locale, as in --initdb=--locale=C"
	}
	return diag.Refusef("initdb failed: %s\n%s", complaint, cure)
}

// command leaves out the variables that would steer PostgreSQL's programs, and the keys to the dump's store.
// Their messages are in English, since pgrush reads some.
func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(c.install.Path(program), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "AWS_") })
	cmd.Env = append(cmd.Env, "LANGUAGE=en")
	return cmd
}

// configure makes the changes that the finished cluster keeps.
func (c *Cluster) configure() error {
	var lines string
	quote := strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)
	for _, s := range c.options.settings {
		lines += fmt.Sprintf("%s = '%s'\n", s.name, quote.Replace(s.value))
	}
	if err := c.edit(configFile, func(text string) string { return text + lines }); err != nil {
		return err
	}
	if c.options.has("auth", "auth-local") || c.account.name == c.cfg.Superuser || c.account.name == "" {
		return nil
	}
	// Peer logins go by the user's name, so without a map nobody could log in as the superuser.
	role, owner := quoteWord(c.cfg.Superuser), quoteWord(c.account.name)
	if err := c.edit(contentDir+"/pg_ident.conf", func(text string) string {
		return text + fmt.Sprintf("%[1]s  %[2]s  %[3]s\n%[1]s  %[3]s  %[3]s\n", ownerMap, owner, role)
	}); err != nil {
		return err
	}
	return c.edit(contentDir+"/pg_hba.conf", func(text string) string {
		rule := fmt.Sprintf("\n# The owner of this directory may log in as the superuser.\nlocal   all,replication %s  peer map=%s\n", role, ownerMap)
		return strings.Replace(text, "\nlocal ", rule+"local ", 1)
	})
}

func quoteWord(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (c *Cluster) edit(name string, change func(string) string) error {
	text, err := c.home.root.ReadFile(name)
	if err != nil {
		return err
	}
	return c.home.write(name, change(string(text)))
}
