//go:build unix

package connect

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// serveCertificate restarts the server with a certificate that OpenSSL makes, since Go cannot make these.
func (s server) serveCertificate(t *testing.T, opensslFlags string) {
	t.Helper()
	certificate, key := filepath.Join(s.data, "server.crt"), filepath.Join(s.data, "server.key")
	args := append(strings.Fields("req -x509 -nodes -subj /CN=db.test "+opensslFlags), "-out", certificate, "-keyout", key)
	if out, err := exec.Command("openssl", args...).CombinedOutput(); err != nil {
		t.Fatalf("openssl: %v: %s", err, out)
	}
	for _, path := range []string{certificate, key} {
		must(t, os.Chmod(path, 0o600))
		must(t, os.Chown(path, s.owner(t), -1))
	}
	_, err := s.Exec("postgres", "ALTER SYSTEM SET ssl = on")
	must(t, err)
	must(t, s.Restart())
}

func TestPlainTextIsNeverASilentFallback(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	version, err := exec.Command("openssl", "version").Output()
	if !testhost.UnderCI() && (err != nil || !strings.HasPrefix(string(version), "OpenSSL")) {
		t.Skip("OpenSSL is not installed")
	}
	s := startServer(t, restoretest.Config{})
	isolate(t)
	stranger := write(t, filepath.Join(t.TempDir(), "root.crt"), issue(t, "stranger", nil).certText())

	const p256 = "-newkey ec -pkeyopt ec_paramgen_curve:P-256"
	for _, c := range []struct {
		name, opensslFlags, settings string
		encrypted                    bool
		warning                      string
	}{
		{name: "TLS is off"},
		{name: "negative serial", opensslFlags: p256 + " -set_serial -5", encrypted: true},
		{name: "large RSA key", opensslFlags: "-newkey rsa:8200 -pkeyopt rsa_keygen_primes:5", encrypted: true},
		{name: "RSA-PSS signature", opensslFlags: "-newkey rsa:2048 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:20", encrypted: true},
		{name: "Ed25519", opensslFlags: "-newkey ed25519", encrypted: true},
		{name: "RSA-PSS key", opensslFlags: "-newkey rsa-pss -pkeyopt rsa_keygen_bits:2048", warning: "not RSA-PSS"},
		{name: "Ed448", opensslFlags: "-newkey ed448", warning: "needs a server key"},
		{name: "unknown authority", opensslFlags: p256, settings: "sslrootcert='" + stranger + "'", warning: "not accepted"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.opensslFlags != "" {
				s.serveCertificate(t, c.opensslFlags)
			}
			var warnings []string
			settings := Settings{Database: s.address("alice") + "password=sesame " + c.settings}
			settings.Warn = func(message string) { warnings = append(warnings, message) }
			d, err := New(settings)
			must(t, err)
			for range 2 {
				ssl, err := askVia(t.Context(), d, "", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
				if err != nil || (ssl == "t") != c.encrypted {
					t.Errorf("ssl is %q, with error %v", ssl, err)
				}
			}
			if c.warning == "" {
				if len(warnings) > 0 {
					t.Errorf("warnings: %q", warnings)
				}
				return
			}
			if len(warnings) != 1 || !strings.Contains(warnings[0], "not encrypted") || !strings.Contains(warnings[0], c.warning) {
				t.Errorf("warnings: %q", warnings)
			}
			_, err = ask(t, Settings{Database: settings.Database + " sslmode=require"}, "SELECT 1")
			wantError(t, err, c.warning)
		})
	}
}
