package main

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/rpcgen/rpcgen/internal/keys"
)

func TestKeygenIssuesAndRevokes(t *testing.T) {
	p := newProject(t, nil)
	p.rpcgen("keygen", "cluster.key")
	p.rpcgen("keygen", "--from", "cluster.key", "--name", "master", "master.key")
	p.contains(p.rpcgen("keygen", "-from", "cluster.key", "-name", "worker", "worker.key"), `"worker"`)
	ring := func(name string) *keys.Ring {
		key, err := keys.Load(p.path(name))
		p.must(err)
		ring, err := keys.NewRing(key)
		p.must(err)
		return ring
	}
	shown, err := ring("worker.key").Client("", "").GetClientCertificate(new(tls.CertificateRequestInfo))
	p.must(err)
	chain := []*x509.Certificate{shown.Leaf}
	if name, _, err := ring("master.key").Identify(chain); name != "worker" {
		t.Fatalf("the master sees %q, %v", name, err)
	}

	p.contains(p.inert(exitFailed, "keygen", "--from", "worker.key", "--name", "boss", "boss.key"), "cannot issue")
	p.contains(p.inert(exitFailed, "keygen", "--from", "cluster.key", "--name", "", "boss.key"), "not a valid name")
	p.contains(p.inert(exitFailed, "keygen", "--from", "cluster.key", "--name", "boss", "master.key"), "exists")
	p.contains(p.inert(exitFailed, "keygen", "--revoke", "worker", "master.key", "absent.key"), "absent.key")
	p.contains(p.inert(exitUsage, "keygen", "--name", "boss", "boss.key"), "--from")
	p.contains(p.inert(exitUsage, "keygen", "--revoke", "worker"), "key files")

	p.rpcgen("keygen", "--revoke", "worker", "--revoke", "spare", "cluster.key", "master.key")
	for _, file := range []string{"cluster.key", "master.key"} {
		if _, _, err := ring(file).Identify(chain); err == nil {
			t.Errorf("%s still admits the worker", file)
		}
	}
}
