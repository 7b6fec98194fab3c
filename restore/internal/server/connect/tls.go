package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	systemRoots = "system"
	alpnName    = "postgresql"
)

var tlsVersions = map[string]uint16{
	"":        0,
	"tlsv1":   tls.VersionTLS10,
	"tlsv1.1": tls.VersionTLS11,
	"tlsv1.2": tls.VersionTLS12,
	"tlsv1.3": tls.VersionTLS13,
}

// tlsError is a failed handshake, or says what is wrong with either side's certificate.
type tlsError struct{ error }

func (e tlsError) Unwrap() error { return e.error }

func (p params) tlsRequired() bool { return p["sslmode"] == "require" || p.tlsVerified() }
func (p params) tlsVerified() bool { return strings.HasPrefix(p["sslmode"], "verify-") }

func (p params) tlsVersionRange() (lowest, highest uint16) {
	return cmp.Or(tlsVersions[strings.ToLower(p["ssl_min_protocol_version"])], tls.VersionTLS12),
		tlsVersions[strings.ToLower(p["ssl_max_protocol_version"])]
}

func (p params) checkTLS() error {
	for _, name := range []string{"ssl_min_protocol_version", "ssl_max_protocol_version"} {
		if _, ok := tlsVersions[strings.ToLower(p[name])]; !ok {
			return fmt.Errorf("invalid %s value %q; use TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3", name, p[name])
		}
	}
	lowest, highest := p.tlsVersionRange()
	switch {
	case highest != 0 && highest < lowest:
		return errors.New("ssl_max_protocol_version is below ssl_min_protocol_version, which is TLSv1.2 by default")
	case p["sslrootcert"] == systemRoots && p["sslmode"] != "verify-full":
		return fmt.Errorf("sslmode=%s is too weak for sslrootcert=system; use verify-full", p["sslmode"])
	case p["sslnegotiation"] == "direct" && !p.tlsRequired():
		return fmt.Errorf("sslmode=%s is too weak for sslnegotiation=direct; use require, verify-ca or verify-full", p["sslmode"])
	}
	return nil
}

// tlsFile returns the file that a keyword names, or its default.
func (p params) tlsFile(keyword, defaultName string) string {
	return cmp.Or(p[keyword], userFile(filepath.Join(".postgresql", defaultName), defaultName))
}

// tlsPolicy reads its files on first use, since a socket needs none of them.
type tlsPolicy struct {
	params      params
	trust       func() (*trust, error)
	certificate func() (*tls.Certificate, error)
}

func newTLSPolicy(p params, warn func(string)) tlsPolicy {
	return tlsPolicy{
		params:      p,
		trust:       sync.OnceValues(func() (*trust, error) { return loadTrust(p, warn) }),
		certificate: sync.OnceValues(func() (*tls.Certificate, error) { return loadClientCertificate(p) }),
	}
}

// encryptions lists what to try on a host, in order; nil stands for plain text.
func (t tlsPolicy) encryptions(h host) ([]*tls.Config, error) {
	mode := t.params["sslmode"]
	if mode == "disable" || h.isSocket() {
		return []*tls.Config{nil}, nil
	}
	config, err := t.config(h.name)
	switch {
	case err != nil:
		return nil, err
	case mode == "allow":
		return []*tls.Config{nil, config}, nil
	case mode == "prefer":
		return []*tls.Config{config, nil}, nil
	default:
		return []*tls.Config{config}, nil
	}
}

func (t tlsPolicy) config(hostName string) (*tls.Config, error) {
	checkName := t.params["sslmode"] == "verify-full"
	if checkName && hostName == "" {
		return nil, errors.New("sslmode=verify-full needs a host name to check; give host as well as hostaddr")
	}
	trust, err := t.trust()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		NextProtos: []string{alpnName},
		// libpq's rules differ from Go's, so VerifyConnection does all the checking.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if t.params["sslnegotiation"] == "direct" && state.NegotiatedProtocol != alpnName {
				return errors.New("the server accepted direct TLS without naming the PostgreSQL protocol")
			}
			if trust == nil {
				return nil
			}
			err := trust.verify(state.PeerCertificates)
			if err == nil && checkName {
				err = matchHost(state.PeerCertificates[0], hostName)
			}
			if err != nil {
				return tlsError{fmt.Errorf("the server's certificate is not accepted: %w", err)}
			}
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := t.certificate()
			if err != nil {
				return nil, tlsError{err}
			}
			return certificate, nil
		},
	}
	config.MinVersion, config.MaxVersion = t.params.tlsVersionRange()
	if t.params["sslsni"] == "1" {
		config.ServerName = hostName
	}
	if path := t.params["sslkeylogfile"]; path != "" {
		config.KeyLogWriter = keyLog(path)
	}
	return config, nil
}

// finishHandshake runs the handshake that pgconn would leave to its first write,
// so that a failure can be explained and the certificate is known before the login.
func finishHandshake(ctx context.Context, config *pgconn.Config, conn net.Conn) (net.Conn, error) {
	encrypted, ok := conn.(*tls.Conn)
	if !ok {
		return conn, nil
	}
	if err := encrypted.HandshakeContext(ctx); err != nil {
		return conn, explainHandshake(err)
	}
	// pgconn cannot hash such a certificate for channel binding. It would then tell
	// the server that none was offered, which the server takes for an attack.
	signature := encrypted.ConnectionState().PeerCertificates[0].SignatureAlgorithm
	if config.ChannelBinding == "prefer" && (signature == x509.UnknownSignatureAlgorithm || signature == x509.PureEd25519) {
		config.ChannelBinding = "disable"
	}
	return conn, nil
}

func explainHandshake(err error) error {
	if _, explained := errors.AsType[tlsError](err); explained {
		return err
	}
	// The server sends this alert when it finds nothing in common with the client.
	if strings.Contains(err.Error(), "handshake failure") {
		return tlsError{fmt.Errorf("%w (pgrush needs a server key that is RSA, Ed25519 or on the curve P-256, P-384 or P-521, "+
			"not RSA-PSS; a certificate signed with SHA-256 or stronger; and ECDHE)", err)}
	}
	return tlsError{err}
}

// keyLog appends to the file that it names.
type keyLog string

func (path keyLog) Write(line []byte) (int, error) {
	f, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := f.Write(line)
	return n, errors.Join(err, f.Close())
}
