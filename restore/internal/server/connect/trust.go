package connect

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// revocationList is the older of Go's two types; the newer rejects the version 1
// lists that `openssl ca -gencrl` writes by default.
type revocationList = pkix.CertificateList

// trust is what a server's certificate is checked against.
type trust struct {
	roots       *x509.CertPool
	revocations []*revocationList
}

// loadTrust returns nil if certificates are not to be checked. As with libpq, a
// root file that exists is used in every mode.
func loadTrust(p params, warn func(string)) (*trust, error) {
	roots, err := loadRoots(p, warn)
	if err != nil {
		return nil, err
	}
	if roots == nil {
		if p["sslcrl"] != "" || p["sslcrldir"] != "" {
			return nil, errors.New("a revocation list cannot be honoured without a root certificate; set sslrootcert")
		}
		return nil, nil
	}
	revocations, err := loadRevocations(p)
	if err != nil {
		return nil, fmt.Errorf("could not read the certificate revocation list: %w", err)
	}
	return &trust{roots, revocations}, nil
}

func loadRoots(p params, warn func(string)) (*x509.CertPool, error) {
	if p["sslrootcert"] == systemRoots {
		return x509.SystemCertPool()
	}
	path, named := p.tlsFile("sslrootcert", "root.crt"), p["sslrootcert"] != ""
	if !exists(path) {
		if p.tlsVerified() || named && p.tlsRequired() {
			return nil, fmt.Errorf("root certificate file %q does not exist; provide it, or use the system's roots with sslrootcert=system", path)
		}
		if named {
			warn(fmt.Sprintf("root certificate file %q does not exist, so the server's certificate is not checked", path))
		}
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("could not read the root certificate file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("root certificate file %q holds no certificate in PEM form", path)
	}
	return roots, nil
}

func loadRevocations(p params) ([]*revocationList, error) {
	var paths []string
	dir := p["sslcrldir"]
	if path := p.tlsFile("sslcrl", "root.crl"); p["sslcrl"] != "" || dir == "" && exists(path) {
		paths = append(paths, path)
	}
	if dir != "" {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		// This is what `openssl rehash` calls a revocation list.
		hashedListName := regexp.MustCompile(`^[0-9a-f]{8}\.r\d+$`)
		for _, e := range entries {
			if hashedListName.MatchString(e.Name()) {
				paths = append(paths, filepath.Join(dir, e.Name()))
			}
		}
		if len(paths) == 0 {
			return nil, fmt.Errorf("%q holds none; prepare it with openssl rehash", dir)
		}
	}
	var lists []*revocationList
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		before := len(lists)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "X509 CRL" {
				continue
			}
			list, err := x509.ParseDERCRL(block.Bytes) //nolint:staticcheck // see revocationList
			if err != nil {
				return nil, fmt.Errorf("%q: %w", path, err)
			}
			lists = append(lists, list)
		}
		if len(lists) == before {
			return nil, fmt.Errorf("%q holds none in PEM form", path)
		}
	}
	return lists, nil
}

func (t *trust) verify(presented []*x509.Certificate) error {
	intermediates := x509.NewCertPool()
	for _, c := range presented[1:] {
		intermediates.AddCert(c)
	}
	chains, err := presented[0].Verify(x509.VerifyOptions{Roots: t.roots, Intermediates: intermediates})
	if err != nil || len(t.revocations) == 0 {
		return err
	}
	for _, chain := range chains {
		// The root is not checked, unless it is the only certificate and so its own issuer.
		for i, c := range chain[:max(1, len(chain)-1)] {
			if err := t.checkRevocation(c, chain[min(i+1, len(chain)-1)]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRevocation demands a current list from the issuer, as OpenSSL does.
func (t *trust) checkRevocation(c, issuer *x509.Certificate) error {
	covered, now := false, time.Now()
	for _, list := range t.revocations {
		if issuer.CheckCRLSignature(list) != nil { //nolint:staticcheck // see revocationList
			continue
		}
		body := &list.TBSCertList
		for _, revoked := range body.RevokedCertificates {
			if revoked.SerialNumber.Cmp(c.SerialNumber) == 0 {
				return fmt.Errorf("the certificate of %q is revoked", c.Subject)
			}
		}
		covered = covered || !now.Before(body.ThisUpdate) && (body.NextUpdate.IsZero() || now.Before(body.NextUpdate))
	}
	if !covered {
		return fmt.Errorf("there is no current revocation list from %q", issuer.Subject)
	}
	return nil
}

// matchHost follows libpq, which unlike Go falls back on the common name when
// the certificate has no alternative name of the host's kind.
func matchHost(c *x509.Certificate, hostName string) error {
	ip := net.ParseIP(hostName)
	if ip != nil && slices.ContainsFunc(c.IPAddresses, ip.Equal) {
		return nil
	}
	names := slices.Clone(c.DNSNames)
	if ip == nil && len(c.DNSNames) == 0 || ip != nil && len(c.IPAddresses) == 0 {
		names = append(names, c.Subject.CommonName)
	}
	label, domain, _ := strings.Cut(hostName, ".")
	for _, name := range names {
		if strings.EqualFold(name, hostName) || ip == nil && label != "" && domain != "" && strings.EqualFold(name, "*."+domain) {
			return nil
		}
	}
	for _, address := range c.IPAddresses {
		names = append(names, address.String())
	}
	return fmt.Errorf("it is for %q and does not match host name %q", names, hostName)
}
