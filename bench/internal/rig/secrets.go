package rig

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const keyFile, certificateFile = "cluster.key", "certificate.pem"

// NewSecrets returns a temporary folder for Job.Secrets, which the caller removes.
func NewSecrets() (string, error) {
	dir, err := os.MkdirTemp("", "rpcbench")
	if err != nil {
		return "", err
	}
	if err := writeSecrets(dir); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// writeSecrets writes a cluster key for rpcgen, and a self-signed certificate for the others.
func writeSecrets(dir string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, 1), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	blocks := append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, certificateFile), blocks, 0o600),
		rpc.NewKey().Save(filepath.Join(dir, keyFile)))
}

func (j Job) Key() *rpc.Key { return Must(rpc.LoadKey(filepath.Join(j.Secrets, keyFile))) }

// TLS returns a configuration that suits both ends. It resumes no sessions.
func (j Job) TLS() *tls.Config {
	path := filepath.Join(j.Secrets, certificateFile)
	pair := Must(tls.LoadX509KeyPair(path, path))
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	config := &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: trusted}
	if j.Entry.Has(Mutual) {
		config.ClientAuth, config.ClientCAs, config.SessionTicketsDisabled = tls.RequireAndVerifyClientCert, trusted, true
	}
	return config
}

func (j Job) ListenTLS() net.Listener { return Must(tls.Listen("tcp", AnyLocalPort, j.TLS())) }
