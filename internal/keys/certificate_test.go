package keys

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// An issued is a certificate from a user's own authority.
type issued struct {
	chain []*x509.Certificate
	key   ed25519.PrivateKey
}

func newRoot() issued { return issued{}.authority() }

func (by issued) authority() issued {
	return by.sign(x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true})
}

func (by issued) sign(template x509.Certificate) issued {
	public, private, _ := ed25519.GenerateKey(nil)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(24 * time.Hour)
	}
	parent, signer := &template, private
	if by.key != nil {
		parent, signer = by.chain[0], by.key
	}
	leaf := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &template, parent, public, signer))))
	return issued{append([]*x509.Certificate{leaf}, by.chain...), private}
}

func withURI(uri string, hosts ...string) x509.Certificate {
	return x509.Certificate{URIs: []*url.URL{must(url.Parse(uri))}, DNSNames: hosts}
}

func (i issued) pem() (text string) {
	for _, c := range i.chain {
		text += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
	}
	return text
}

func (i issued) keyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(i.key))}))
}

// A mount is a folder as Kubernetes keeps one: each file is a link through the link ..data.
type mount struct {
	*testing.T
	dir string
}

var mounted = []string{"tls.crt", "tls.key", "ca.crt"}

func newMount(t *testing.T, texts ...string) mount {
	m := mount{t, t.TempDir()}
	m.swap(texts...)
	for _, name := range mounted {
		m.ok(os.Symlink(filepath.Join("..data", name), m.path(name)))
	}
	return m
}

func (m mount) ok(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m mount) path(name string) string { return filepath.Join(m.dir, name) }

func (m mount) write(name, text string) { m.ok(os.WriteFile(m.path(name), []byte(text), 0o600)) }

func (m mount) swap(texts ...string) {
	version := filepath.Base(must(os.MkdirTemp(m.dir, "")))
	for i, name := range mounted {
		m.write(filepath.Join(version, name), texts[i])
	}
	m.ok(os.Symlink(version, m.path("next")))
	m.ok(os.Rename(m.path("next"), m.path("..data")))
}

func (m mount) load() (*Certificate, error) {
	return LoadCertificate(m.path("tls.crt"), m.path("tls.key"), m.path("ca.crt"))
}

func TestCertificateFilesAreReadAsPeopleSaveThem(t *testing.T) {
	root := newRoot()
	own := root.authority().sign(withURI("spiffe://example.org/store"))
	want := must(newMount(t, own.pem(), own.keyPEM(), root.pem()).load())
	for name, change := range map[string]func(string) string{
		"CRLF and BOM": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"indented":     func(s string) string { return "pem: |\n  " + strings.ReplaceAll(s, "\n", "\n  ") },
		"UTF-16":       func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
	} {
		if got, err := newMount(t, change(own.pem()), change(own.keyPEM()), change(root.pem())).load(); err != nil || !got.equal(want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	both := writeFile(t, own.keyPEM()+own.pem())
	if got, err := LoadCertificate(both, both, writeFile(t, root.pem())); err != nil || !got.equal(want) {
		t.Errorf("one file: %v, %v", got, err)
	}
}

func TestBadCertificateFilesNameTheFileAndTheCause(t *testing.T) {
	root := newRoot()
	own, other := root.sign(x509.Certificate{}), root.sign(x509.Certificate{})
	expired := root.sign(x509.Certificate{NotAfter: time.Now().Add(-time.Hour)})
	cert, key, roots := own.pem(), own.keyPEM(), root.pem()
	for want, texts := range map[string][]string{
		"tls.crt: the file holds no certificate": {key, cert, roots},
		"tls.crt: the certificate expired at":    {expired.pem(), expired.keyPEM(), roots},
		"tls.crt: the file is damaged":           {strings.Replace(cert, "M", "?", 1), key, roots},
		"tls.key: the file holds no private key": {cert, cert, roots},
		"tls.key: the file is empty":             {cert, "", roots},
		"tls.key: the private key is encrypted":  {cert, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"), roots},
		"tls.key does not hold the key of":       {cert, other.keyPEM(), roots},
		"tls.crt: the file is cut short":         {cert[:len(cert)-40], key, roots},
		"ca.crt: the file is cut short":          {cert, key, roots + roots[:15]},
		"ca.crt: the file holds no certificate":  {cert, key, string(root.chain[0].Raw)},
		"ca.crt: certificate 2: x509":            {cert, key, roots + strings.ReplaceAll(key, "PRIVATE KEY", "CERTIFICATE")},
	} {
		if _, err := newMount(t, texts...).load(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := LoadCertificate(writeFile(t, cert), key, ""); err == nil || strings.Contains(err.Error(), strings.Split(key, "\n")[1]) {
		t.Errorf("a key in place of its file's name: %v", err)
	}
}

func TestWhichServerMayAnswer(t *testing.T) {
	const store, partner = "spiffe://example.org/store", "spiffe://partner.example/store"
	root := newRoot()
	own := root.sign(withURI("spiffe://example.org/web"))
	loaded := must(newMount(t, own.pem(), own.keyPEM(), root.pem()).load())
	onlyClient := withURI(store)
	onlyClient.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	expired := withURI(store)
	expired.NotAfter = time.Now().Add(-time.Hour)
	for i, c := range []struct {
		server                        issued
		identity, serverName, refusal string
	}{
		{server: root.sign(x509.Certificate{DNSNames: []string{"dialled.test"}})},
		{server: root.sign(x509.Certificate{DNSNames: []string{"other.test"}}), refusal: "not dialled.test"},
		{server: root.sign(x509.Certificate{DNSNames: []string{"other.test"}}), serverName: "other.test"},
		{server: root.sign(x509.Certificate{Subject: pkix.Name{CommonName: "store"}}), identity: "store", refusal: "dialled.test"},
		{server: root.authority().sign(withURI(store))},
		{server: root.sign(withURI(store)), identity: store},
		{server: root.sign(withURI(store)), identity: store + "2", refusal: `not "` + store + `2"`},
		{server: root.sign(withURI(store)), serverName: "other.test", refusal: "other.test"},
		{server: root.sign(withURI(store, "other.test")), refusal: `put "` + store + `@" before`},
		{server: root.sign(withURI(store, "other.test")), identity: store},
		{server: root.sign(withURI(partner)), refusal: "not for the host"},
		{server: root.sign(withURI(partner)), identity: partner},
		{server: root.sign(withURI("https://example.org/store")), refusal: "not for the host"},
		{server: newRoot().sign(withURI(store)), identity: store, refusal: "unknown authority"},
		{server: root.sign(onlyClient), identity: store, refusal: "key usage"},
		{server: root.sign(expired), identity: store, refusal: "expired"},
	} {
		err := must(NewHolder(loaded, c.serverName)).Client("dialled.test", c.identity).VerifyConnection(tls.ConnectionState{PeerCertificates: c.server.chain})
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("case %d: got %v, want %q", i, err, c.refusal)
		}
	}
}

// A renewal is a holder that follows a mount, in virtual time.
type renewal struct {
	*watcher
	files     mount
	server    *tls.Config
	holder    *Holder
	root, own issued
}

func renewing(t *testing.T, test func(r renewal)) {
	synctest.Test(t, func(t *testing.T) {
		r := renewal{watcher: &watcher{T: t}, root: newRoot()}
		r.own = r.root.sign(x509.Certificate{})
		r.files = newMount(t, r.own.pem(), r.own.keyPEM(), r.root.pem())
		r.holder = must(NewHolder(must(r.files.load()), ""))
		r.server = must(r.holder.Server())
		go r.holder.Watch(t.Context(), slog.New(slog.NewTextHandler(&r.log, nil)), r.watcher)
		time.Sleep(pollPeriod / 2)
		r.after(time.Minute)
		r.logged("rpcgen", 0)
		test(r)
	})
}

func (r renewal) logged(text string, times int) {
	r.Helper()
	if log := r.log.String(); strings.Count(log, text) != times {
		r.Fatalf("%q is not %d times in the log:\n%s", text, times, log)
	}
}

func (r renewal) shows(want issued) {
	r.Helper()
	if !must(r.server.GetCertificate(nil)).Leaf.Equal(want.chain[0]) || !must(r.holder.Client("", "").GetClientCertificate(nil)).Leaf.Equal(want.chain[0]) {
		r.Fatal("another certificate is in use")
	}
}

// judges checks whether a peer may open a connection, and keep one.
func (r renewal) judges(peer issued, opens, keeps bool) {
	r.Helper()
	opening := r.server.VerifyConnection(tls.ConnectionState{PeerCertificates: peer.chain})
	if _, _, keeping := r.holder.Identify(peer.chain); (opening == nil) != opens || (keeping == nil) != keeps {
		r.Fatalf("opening: %v; keeping: %v", opening, keeping)
	}
}

func TestARootRotatesAndOnlyItsRemovalTouchesConnections(t *testing.T) {
	renewing(t, func(r renewal) {
		next := newRoot()
		renewed := next.sign(x509.Certificate{})
		r.judges(renewed, false, false)
		r.files.swap(r.own.pem(), r.own.keyPEM(), r.root.pem()+next.pem())
		r.after(2 * pollPeriod)
		r.judges(renewed, true, true)

		r.files.swap(renewed.pem(), renewed.keyPEM(), r.root.pem()+next.pem())
		r.after(2 * pollPeriod)
		r.shows(renewed)
		r.after(time.Minute)
		r.judges(r.own, true, true)

		r.files.swap(renewed.pem(), renewed.keyPEM(), next.pem())
		r.after(2*pollPeriod, "Renew")
		r.judges(r.own, false, false)
		r.after(rotationGrace, "Reverify")
		r.logged("files have changed", 3)
		r.logged("WARN", 0)
	})
}

func TestAConnectionOutlivesItsCertificate(t *testing.T) {
	renewing(t, func(r renewal) {
		peer := r.root.sign(x509.Certificate{NotAfter: time.Now().Add(time.Second)})
		r.judges(peer, true, true)
		r.after(time.Minute)
		r.judges(peer, false, true)
	})
}

func TestBadFilesKeepTheLastGoodOnesAndAreReportedOnce(t *testing.T) {
	renewing(t, func(r renewal) {
		renewed := r.root.sign(x509.Certificate{})
		for cause, spoil := range map[string]func(){
			"does not hold the key": func() { r.files.write("tls.crt", renewed.pem()) },
			"cut short":             func() { r.files.write("ca.crt", r.root.pem()[:100]) },
			"tls.key: no such":      func() { r.files.ok(os.Remove(r.files.path("..data/tls.key"))) },
		} {
			r.files.swap(r.own.pem(), r.own.keyPEM(), r.root.pem())
			spoil()
			r.after(10 * pollPeriod)
			r.logged(cause, 1)
			r.shows(r.own)
			r.judges(renewed, true, true)
		}
		r.files.swap(renewed.pem(), renewed.keyPEM(), r.root.pem())
		r.after(2 * pollPeriod)
		r.shows(renewed)
	})
}

func TestAnEarlyCertificateWaitsForItsTime(t *testing.T) {
	renewing(t, func(r renewal) {
		early := r.root.sign(x509.Certificate{NotBefore: time.Now().Add(20 * time.Second)})
		r.files.swap(early.pem(), early.keyPEM(), r.root.pem())
		r.after(15 * time.Second)
		r.shows(r.own)
		r.after(7 * time.Second)
		r.shows(early)
		r.logged("not valid until", 1)
	})
}
