package main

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

func (j job) key() *rpc.Key { return must(rpc.LoadKey(filepath.Join(j.Secrets, keyFile))) }

// tls returns a configuration that suits both ends.
func (j job) tls() *tls.Config {
	path := filepath.Join(j.Secrets, certificateFile)
	pair := must(tls.LoadX509KeyPair(path, path))
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: trusted}
}

func (j job) listenTLS() net.Listener { return must(tls.Listen("tcp", anyLocalPort, j.tls())) }
