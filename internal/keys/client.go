package keys

import (
	"crypto/tls"
	"fmt"
)

// ClientConfig is LoadCertificate for a client of some other protocol, which need not have a certificate.
func ClientConfig(certFile, keyFile, rootsFile string) (*tls.Config, error) {
	if certFile != "" {
		c, err := LoadCertificate(certFile, keyFile, rootsFile)
		if err != nil {
			return nil, err
		}
		return &tls.Config{Certificates: []tls.Certificate{*c.pair}, RootCAs: c.pool}, nil
	}
	if rootsFile == "" {
		return new(tls.Config), nil
	}
	text, err := read(rootsFile)
	if err != nil {
		return nil, err
	}
	roots, err := parseCertificates(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rootsFile, err)
	}
	return &tls.Config{RootCAs: poolOf(roots)}, nil
}
