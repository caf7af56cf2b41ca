package keys

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Certificate is what the files of a certificate, its private key and the trusted
// roots held at one time. It never changes.
type Certificate struct {
	files *certificateFiles
	pair  *tls.Certificate
	// roots is nil if the system's are to judge servers.
	roots []*x509.Certificate
	// pool has the roots, and ageless has them without their dates.
	pool, ageless *x509.CertPool
}

type certificateFiles struct{ chain, key, roots source }

type certificateTexts struct{ chain, key, roots string }

// A source is a file that can be read again. The zero source stands for no file.
type source struct {
	name string
	read func() (string, error)
}

// LoadCertificate reads three PEM files, of which any may be the same. The name of
// the last may be empty. No error quotes a secret.
func LoadCertificate(certFile, keyFile, rootsFile string) (*Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("load certificate: name both the certificate's file and the private key's, which may be the same")
	}
	sources := map[string]source{"": {}}
	for _, name := range []string{certFile, keyFile, rootsFile} {
		if _, ok := sources[name]; !ok {
			opened, err := openSource(name)
			if err != nil {
				return nil, fmt.Errorf("load certificate: %w", err)
			}
			sources[name] = opened
		}
	}
	c, err := (&certificateFiles{sources[certFile], sources[keyFile], sources[rootsFile]}).load()
	if err != nil {
		return nil, fmt.Errorf("load certificate: %w", err)
	}
	return c, nil
}

func openSource(name string) (source, error) {
	if strings.Contains(name, "-----BEGIN") {
		return source{}, errors.New("this is PEM text, not the name of its file")
	}
	text, err := read(name)
	if err != nil {
		return source{}, err
	}
	path, err := pathToFollow(name)
	if path == "" {
		return source{name, func() (string, error) { return text, nil }}, err
	}
	return source{name, func() (string, error) { return read(path) }}, nil
}

func (f *certificateFiles) load() (*Certificate, error) {
	texts, err := f.read()
	if err != nil {
		return nil, err
	}
	return f.parse(texts)
}

func (f *certificateFiles) read() (texts certificateTexts, err error) {
	if texts.chain, err = f.chain.read(); err == nil {
		texts.key, err = f.key.read()
	}
	if err == nil && f.roots.name != "" {
		texts.roots, err = f.roots.read()
	}
	return texts, err
}

func (f *certificateFiles) parse(texts certificateTexts) (*Certificate, error) {
	chain, err := parseCertificates(texts.chain)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.chain.name, err)
	}
	key, err := privateKeyPEM(texts.key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.key.name, err)
	}
	var chainPEM []byte
	for _, c := range chain {
		chainPEM = append(chainPEM, pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: c.Raw})...)
	}
	pair, err := tls.X509KeyPair(chainPEM, key)
	if err != nil {
		return nil, fmt.Errorf("%s does not hold the key of the first certificate in %s: %w", f.key.name, f.chain.name, err)
	}
	if pair.Leaf = chain[0]; time.Now().After(pair.Leaf.NotAfter) {
		return nil, fmt.Errorf("%s: the certificate expired at %s", f.chain.name, pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	c := &Certificate{files: f, pair: &pair}
	if f.roots.name != "" {
		if c.roots, err = parseCertificates(texts.roots); err != nil {
			return nil, fmt.Errorf("%s: %w", f.roots.name, err)
		}
		c.pool, c.ageless = poolOf(c.roots), poolOf(withoutDates(c.roots))
	}
	return c, nil
}

const certificateBlock = "CERTIFICATE"

// parseCertificates skips no damaged certificate, since the loss of a root would shut out its peers.
func parseCertificates(text string) (all []*x509.Certificate, _ error) {
	blocks, err := splitPEM(text)
	if err != nil {
		return nil, err
	}
	for _, b := range blocks {
		if b.kind != certificateBlock {
			continue
		}
		der, err := b.bytes()
		if err != nil {
			return nil, err
		}
		c, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(all)+1, err)
		}
		all = append(all, c)
	}
	if all == nil {
		return nil, errors.New("the file holds no certificate, which is text with the line -----BEGIN CERTIFICATE-----")
	}
	return all, nil
}

// privateKeyPEM returns the first private key in the form that crypto/tls reads.
func privateKeyPEM(text string) ([]byte, error) {
	blocks, err := splitPEM(text)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(blocks, func(b block) bool { return strings.HasSuffix(b.kind, "PRIVATE KEY") })
	if i < 0 {
		return nil, errors.New("the file holds no private key, which is text with a line such as -----BEGIN PRIVATE KEY-----")
	}
	if strings.HasPrefix(blocks[i].kind, "ENCRYPTED") || strings.Contains(blocks[i].body, "Proc-Type:") {
		return nil, errors.New("the private key is encrypted: decrypt it, as `openssl pkey` does")
	}
	der, err := blocks[i].bytes()
	return pem.EncodeToMemory(&pem.Block{Type: blocks[i].kind, Bytes: der}), err
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}

// withoutDates returns copies that are valid on any clock.
func withoutDates(certificates []*x509.Certificate) (copies []*x509.Certificate) {
	for _, c := range certificates {
		c := *c
		c.NotBefore, c.NotAfter = earliest, latest
		copies = append(copies, &c)
	}
	return copies
}

// String gives the certificate's identity and the end of its life.
func (c *Certificate) String() string {
	if c == nil {
		return "empty certificate"
	}
	return fmt.Sprintf("certificate for %q until %s", identityOf(c.pair.Leaf), c.pair.Leaf.NotAfter.Format(time.RFC3339))
}
