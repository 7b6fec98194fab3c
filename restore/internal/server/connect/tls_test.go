//go:build unix

package connect

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/pgrush/pgrush/restore/restoretest"
)

type identity struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// issue makes a certificate with a common name only, as PostgreSQL's manual
// does. Without an issuer it makes an authority.
func issue(t *testing.T, name string, issuer *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if issuer == nil {
		template.IsCA, template.BasicConstraintsValid = true, true
		template.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
		issuer = &identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, &key.PublicKey, issuer.key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return &identity{cert, key}
}

func armour(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (id *identity) certText() string { return armour("CERTIFICATE", id.cert.Raw) }

func (id *identity) keyText(t *testing.T, passphrase string) string {
	t.Helper()
	der, err := pkcs8.MarshalPrivateKey(id.key, []byte(passphrase), nil)
	must(t, err)
	if passphrase != "" {
		return armour("ENCRYPTED PRIVATE KEY", der)
	}
	return armour("PRIVATE KEY", der)
}

func (id *identity) revocationText(t *testing.T, validFor time.Duration, revoked ...*identity) string {
	t.Helper()
	list := &x509.RevocationList{Number: id.cert.SerialNumber, ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(validFor)}
	for _, r := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: r.cert.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, id.cert, id.key)
	must(t, err)
	return armour("X509 CRL", der)
}

func (s server) enableTLS(t *testing.T, authority, own *identity) {
	t.Helper()
	_, err := s.Exec("postgres", "ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_ca_file = 'root.crt'")
	must(t, err)
	for name, text := range map[string]string{
		"server.crt":  own.certText(),
		"server.key":  own.keyText(t, ""),
		"root.crt":    authority.certText(),
		"pg_hba.conf": "hostssl all bob all cert\nhostssl postgres alice all scram-sha-256\nhostnossl template1 alice all scram-sha-256\n",
	} {
		must(t, os.Chown(write(t, filepath.Join(s.data, name), text), s.owner(t), -1))
	}
	must(t, s.Restart())
}

func TestTLS(t *testing.T) {
	s := startServer(t, restoretest.Config{})
	version, err := s.Exec("postgres", "SELECT current_setting('server_version_num')::int >= 170000")
	must(t, err)
	authority, stranger := issue(t, "authority", nil), issue(t, "stranger", nil)
	own, client := issue(t, "db.test", authority), issue(t, "bob", authority)
	s.enableTLS(t, authority, own)

	home := isolate(t)
	t.Chdir(home)
	for name, text := range map[string]string{
		"good.crt":        authority.certText(),
		"bad.crt":         stranger.certText(),
		"clean.crl":       authority.revocationText(t, time.Hour, client),
		"revoked.crl":     authority.revocationText(t, time.Hour, own),
		"dir/0123abcd.r0": authority.revocationText(t, time.Hour, own),
		"stale.crl":       authority.revocationText(t, -time.Minute),
		"foreign.crl":     stranger.revocationText(t, time.Hour),
		"bob.crt":         client.certText(),
		"bob.key":         client.keyText(t, ""),
		"locked.key":      client.keyText(t, "sesame"),
		"open.key":        client.keyText(t, ""),
	} {
		write(t, name, text)
	}
	must(t, os.Chmod("open.key", 0o644))

	alice, bob := s.address("alice")+"password=sesame ", s.address("bob")+"sslmode=require sslcert=bob.crt "
	verified := alice + "host=db.test sslmode=verify-full sslrootcert=good.crt "
	const protocol = "SELECT coalesce(version, 'plain') FROM pg_stat_ssl WHERE pid = pg_backend_pid()"

	accepted := map[string]string{
		alice:                                "TLSv1.3",
		alice + "sslmode=allow":              "TLSv1.3",
		alice + "dbname=template1":           "plain",
		verified:                             "TLSv1.3",
		verified + "channel_binding=require": "TLSv1.3",
		verified + "sslcrl=clean.crl sslsni=0 sslkeylogfile=keys.log": "TLSv1.3",
		verified + "host=other.test sslmode=verify-ca":                "TLSv1.3",
		verified + "ssl_max_protocol_version=TLSv1.2":                 "TLSv1.2",
		bob + "sslkey=bob.key sslcertmode=require":                    "TLSv1.3",
		bob + "sslkey=locked.key sslpassword=sesame":                  "TLSv1.3",
	}
	if version == "t" {
		accepted[verified+"sslnegotiation=direct"] = "TLSv1.3"
	}
	for settings, want := range accepted {
		wantAnswer(t, Settings{Database: settings}, protocol, want)
	}
	if log, err := os.ReadFile("keys.log"); !strings.Contains(string(log), "CLIENT_TRAFFIC_SECRET") {
		t.Errorf("the key log holds %q, %v", log, err)
	}
	wantCancellable(t, verified)

	for settings, want := range map[string]string{
		alice + "sslmode=disable":                             "pg_hba.conf",
		alice + "sslmode=require dbname=template1":            "pg_hba.conf",
		alice + "sslmode=require sslrootcert=bad.crt":         "unknown authority",
		alice + "sslmode=require sslrootcert=absent":          "does not exist",
		alice + "sslmode=require sslcrl=clean.crl":            "without a root certificate",
		alice + "sslmode=require sslcertmode=require":         "without a valid SSL certificate",
		verified + "host=other.test":                          "does not match host name",
		verified + "host=''":                                  "needs a host name",
		verified + "sslrootcert=bad.crt":                      "unknown authority",
		verified + "sslrootcert=system":                       "not accepted",
		verified + "sslrootcert=''":                           "root.crt\" does not exist",
		verified + "sslrootcert=bob.key":                      "holds no certificate",
		verified + "sslcrl=revoked.crl":                       "is revoked",
		verified + "sslcrldir=dir":                            "is revoked",
		verified + "sslcrl=stale.crl":                         "no current revocation list",
		verified + "sslcrl=foreign.crl":                       "no current revocation list",
		verified + "sslcrl=absent":                            "could not read the certificate revocation list",
		bob + "sslkey=open.key":                               "group or world access",
		bob + "sslkey=locked.key":                             "sslpassword",
		bob + "sslkey=locked.key sslpassword=sesame2":         "could not use private key",
		bob + "sslkey=bob.key sslcertmode=disable":            "requires a valid client certificate",
		bob + "sslkey=bob.key sslcert=good.crt sslmode=allow": "could not use certificate",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := ask(t, Settings{Database: settings}, protocol)
			wantError(t, err, want)
		})
	}

	t.Run("default files", func(t *testing.T) {
		write(t, ".postgresql/root.crt", authority.certText())
		write(t, ".postgresql/postgresql.crt", client.certText())
		write(t, ".postgresql/postgresql.key", client.keyText(t, ""))
		settings := Settings{Database: s.address("bob") + "host=db.test sslmode=verify-full"}
		wantAnswer(t, settings, "SELECT current_user", "bob")
		write(t, ".postgresql/root.crl", authority.revocationText(t, time.Hour, own))
		_, err := ask(t, settings, protocol)
		wantError(t, err, "is revoked")
	})
}

func TestMatchHost(t *testing.T) {
	common := pkix.Name{CommonName: "10.0.0.1"}
	for _, c := range []struct {
		cert x509.Certificate
		host string
		want bool
	}{
		{x509.Certificate{DNSNames: []string{"*.a.test"}}, "DB.a.test", true},
		{x509.Certificate{DNSNames: []string{"*.a.test"}}, "x.db.a.test", false},
		{x509.Certificate{DNSNames: []string{"*.a.test"}}, "a.test", false},
		{x509.Certificate{DNSNames: []string{"a.test"}, Subject: pkix.Name{CommonName: "b.test"}}, "b.test", false},
		{x509.Certificate{DNSNames: []string{"a.test"}, Subject: common}, "10.0.0.1", true},
		{x509.Certificate{IPAddresses: []net.IP{net.IPv6loopback}, Subject: common}, "10.0.0.1", false},
		{x509.Certificate{IPAddresses: []net.IP{net.IPv6loopback}}, "0::1", true},
	} {
		if err := matchHost(&c.cert, c.host); (err == nil) != c.want {
			t.Errorf("%s against %v %v %v: %v", c.host, c.cert.DNSNames, c.cert.IPAddresses, c.cert.Subject, err)
		}
	}
}
