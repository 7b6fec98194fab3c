package connect

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/youmark/pkcs8"
)

// loadClientCertificate returns an empty certificate if the user has none.
func loadClientCertificate(p params) (*tls.Certificate, error) {
	certPath, keyPath := p.tlsFile("sslcert", "postgresql.crt"), p.tlsFile("sslkey", "postgresql.key")
	certText, err := os.ReadFile(certPath)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return &tls.Certificate{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("could not read the client certificate: %w", err)
	}
	key, err := readKey(keyPath, []byte(p["sslpassword"]))
	if err != nil {
		return nil, fmt.Errorf("could not use private key file %q: %w", keyPath, err)
	}
	certificate, err := tls.X509KeyPair(certText, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	if err != nil {
		return nil, fmt.Errorf("could not use certificate %q with key %q: %w", certPath, keyPath, err)
	}
	return &certificate, nil
}

// readKey returns a key in DER form from a PEM or DER file.
func readKey(path string, passphrase []byte) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a plain file")
	case keyIsExposed(info):
		return nil, errors.New("it has group or world access; permissions must be u=rw (0600) or less, or u=rw,g=r (0640) or less if root owns it")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return decryptKey(block, passphrase)
		}
	}
	return text, nil
}

func decryptKey(block *pem.Block, passphrase []byte) ([]byte, error) {
	legacy := block.Headers["DEK-Info"] != ""
	switch {
	case !legacy && block.Type != "ENCRYPTED PRIVATE KEY":
		return block.Bytes, nil
	case len(passphrase) == 0:
		return nil, errors.New("it is encrypted; give its passphrase as sslpassword")
	case legacy:
		return x509.DecryptPEMBlock(block, passphrase) //nolint:staticcheck // OpenSSL 1 wrote this form, and libpq reads it
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, passphrase)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}
