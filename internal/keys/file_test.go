package keys

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Version 1 files, which must open for ever. The cluster key's seed is the bytes 0 to 31.
const (
	storedBody = "AQABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4fSRF2sPRD"
	stored     = "-----BEGIN RPCGEN CLUSTER KEY-----\n" + storedBody + "\n-----END RPCGEN CLUSTER KEY-----\n"
	storedName = "cluster key f4093b292ac13341"
	// HKDF-SHA256 of the seed, with the info "rpcgen v1 secret transport".
	storedSecret = "7dfd7a827be7d429dd4a00abf14a0c5ad41d0c89a75accd668c9270e35bdf96e"
	version2Body = "AgABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4fEh4B/UfY"

	storedNamed = `# worker under cluster key f4093b292ac13341
-----BEGIN RPCGEN NAMED KEY-----
AcK7h1yeXi6g7/VTOvc70gNWpP+HdmDX7WuRdpYRtTUvvCTJtqoG+nNlMVDYB5qX
RsQKtUXA9dIqS036mLqnrf8wggEsMIHfoAMCAQICFB+dBQYkNBAn/SfltEV5gdQ9
9CkcMAUGAytlcDAnMSUwIwYDVQQDExxjbHVzdGVyIGtleSBmNDA5M2IyOTJhYzEz
MzQxMCAXDTUwMDEwMTAwMDAwMFoYDzk5OTkxMjMxMjM1OTU5WjAiMQ8wDQYDVQQK
EwZycGNnZW4xDzANBgNVBAMTBndvcmtlcjAqMAUGAytlcAMhAAuU8yrfwc/QEG9E
MMUqXIA2vuH3EWBdi8BHXYS6iDiPoyAwHjAOBgNVHQ8BAf8EBAMCB4AwDAYDVR0T
AQH/BAIwADAFBgMrZXADQQA0xL62Gd7v7dO+jaxrTInZsaSLx1NCo6hYuz5fndfz
Six2FztXYuKjpv8SJifjjzFj/r2H/SBSa6uVY4xsDkkA/SqFnfWf
-----END RPCGEN NAMED KEY-----
# mallory is revoked
-----BEGIN RPCGEN REVOCATION-----
AW1hbGxvcnklgVoyRnA=
-----END RPCGEN REVOCATION-----
`
)

func loadText(t *testing.T, text string) (*Key, error) { return Load(writeFile(t, text)) }

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStoredKeysOpenHoweverTheyWereSaved(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"clean":       func(s string) string { return s },
		"CRLF":        strings.NewReplacer("\n", "\r\n").Replace,
		"BOM":         func(s string) string { return "\ufeff" + s },
		"blank lines": strings.NewReplacer("\n", "\n\n").Replace,
		"indented":    strings.NewReplacer("\n", "  \n\t").Replace,
		"one line":    strings.NewReplacer("\n", " ").Replace,
		"rewrapped":   strings.NewReplacer("x", "x\n").Replace,
		"comments":    func(s string) string { return "# staging\n" + s + "# rotate in May" },
		"twice":       func(s string) string { return strings.TrimSpace(s) + s },
	} {
		cluster, err := loadText(t, save(stored))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		secret := must(NewRing(cluster)).Secret()
		if hex.EncodeToString(secret[:]) != storedSecret || string(cluster.encode()) != "# "+storedName+"\n"+stored {
			t.Errorf("%s: got %v with secret %x", name, cluster, secret)
		}
		named, err := loadText(t, save(storedNamed))
		if err != nil || named.name != "worker" || !named.revoked["mallory"] || string(named.encode()) != storedNamed {
			t.Errorf("%s: got %v, %v", name, named, err)
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{" \n", "empty"},
		{"hunter2", "holds no key"},
		{string(appendRevocation(nil, "a")), "holds no key"},
		{strings.Repeat("x", maxFileSize+1), "larger than"},
		{"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n", "type CERTIFICATE"},
		{stored + storedNamed, "only one of them"},
		{storedNamed + string(must(New().Issue("other")).encode()), "only one of them"},
		{string(join(New(), maxParts).encode()), "more than 16"},
		{strings.Replace(storedNamed, "BEGIN RPCGEN REV", "BEGN RPCGEN REV", 1), "cut short"},
		{storedNamed[:len(storedNamed)-20], "cut short"},
		{forgeName("worker", "master"), "damaged"},
		{stored[:70], "cut short"},
		{strings.Replace(stored, storedBody, "", 1), "damaged"},
		{strings.Replace(stored, storedBody, storedBody[:48], 1), "damaged"},
		{strings.Replace(stored, storedBody, version2Body, 1), "version 2"},
	} {
		_, err := loadText(t, c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), storedBody[:16]) {
			t.Errorf("got %v, want an error that says %q and quotes no secret", err, c.want)
		}
	}
	if _, err := Load(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
}

// join returns k with n new cluster keys added.
func join(k *Key, n int) *Key {
	for range n {
		k.parts = append(k.parts, New().parts...)
	}
	return k
}

// forgeName edits the stored named key's certificate, and gets the checksum right.
func forgeName(from, to string) string {
	block, _ := pem.Decode([]byte(storedNamed))
	content := block.Bytes[1 : len(block.Bytes)-checksumSize]
	return string(appendBlock(nil, "", namedBlock, bytes.Replace(content, []byte(from), []byte(to), 1)))
}

func TestEveryTypoIsCaught(t *testing.T) {
	for i := range storedBody {
		typo := []byte(storedBody)
		typo[i] ^= 1
		if _, err := decode(strings.Replace(stored, storedBody, string(typo), 1)); !errors.Is(err, errDamaged) {
			t.Errorf("typo at %d: %v", i, err)
		}
	}
}

func TestCreateIsPrivateAndNeverReplaces(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "cluster.key"), New()
	if err := key.Create(path); err != nil {
		t.Fatal(err)
	}
	if err := New().Create(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("second Create: %v", err)
	}
	loaded, err := Load(path)
	if err != nil || loaded.String() != key.String() || key.String() == New().String() {
		t.Fatalf("loaded %v, %v; want %v", loaded, err, key)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
}

func TestSecretIsNeverShown(t *testing.T) {
	key := &Key{parts: []part{clusterPart([seedSize]byte(bytes.Repeat([]byte{'z'}, seedSize)))}}
	type holder struct {
		value   Key
		pointer *Key
		Public  Key
	}
	var out bytes.Buffer
	for _, v := range []any{key, *key, must(NewRing(key)), holder{*key, key, *key}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb+"\n", v)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", v)
		if err := json.NewEncoder(&out).Encode(v); err != nil {
			t.Fatal(err)
		}
	}
	for _, leak := range []string{"zzzz", "7a7a7a7a", "0x7a, 0x7a", "122 122", "122,122", "uint8=122", "enp6enp6"} {
		if strings.Contains(out.String(), leak) {
			t.Errorf("the seed shows as %q in:\n%s", leak, &out)
		}
	}
}

func TestRevokeAppendsOnceAndOnlyIfAllFilesAreSound(t *testing.T) {
	good, bad := writeFile(t, strings.TrimSpace(stored)), writeFile(t, "not a key")
	if err := Revoke("alice", good, bad); err == nil || len(must(Load(good)).revoked) != 0 {
		t.Fatalf("with a bad file: %v", err)
	}
	if err := errors.Join(Revoke("alice", good), Revoke("alice", good), Revoke("bob", good)); err != nil {
		t.Fatal(err)
	}
	key := must(Load(good))
	if text := must(read(good)); key.String() != storedName || len(key.revoked) != 2 || strings.Count(text, "BEGIN") != 3 {
		t.Errorf("got:\n%s", text)
	}
	if _, err := key.Issue("alice"); err == nil {
		t.Error("a revoked name was issued")
	}
	if !must(key.Issue("carol")).revoked["bob"] {
		t.Error("a new key lacks its issuer's revocations")
	}
}

func TestNamesHaveOneSpelling(t *testing.T) {
	for _, name := range []string{"", "Alice", "alice ", "alice\n", "-a", "\u0430lice", strings.Repeat("a", 65)} {
		if _, err := New().Issue(name); err == nil || Revoke(name) == nil {
			t.Errorf("%q was taken", name)
		}
	}
	for _, name := range []string{"7", "ann@example.com", "prod/db:1", strings.Repeat("a", 64)} {
		if got := must(decode(string(must(New().Issue(name)).encode()))); got.name != name {
			t.Errorf("%q became %q", name, got.name)
		}
	}
}

func TestAKeyGivenInPlaceOfItsPathIsNotQuoted(t *testing.T) {
	for _, text := range []string{stored, storedNamed} {
		_, loadErr := Load(text)
		for _, err := range []error{loadErr, Revoke("alice", text)} {
			if got := fmt.Sprint(err); !strings.Contains(got, "not the name of its file") || strings.Contains(got, "BEGIN") {
				t.Errorf("got %s", got)
			}
		}
	}
}

// Windows PowerShell's >> writes UTF-16, whatever the file holds so far.
func TestBlocksInUTF16AreNotLost(t *testing.T) {
	wide := func(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	rest := string(appendRevocation(New().encode(), "mallory"))
	for _, text := range []string{stored + wide(rest), "\xff\xfe" + wide(stored+rest)} {
		if key, err := loadText(t, text); err != nil || len(key.parts) != 2 || !key.revoked["mallory"] {
			t.Errorf("got %v, %v", key, err)
		}
	}
}

func TestAKeyLoadedLongAgoActsAsItsFileSaysNow(t *testing.T) {
	path, next := writeFile(t, stored), New()
	loaded := must(Load(path))
	if err := os.WriteFile(path, appendRevocation(next.encode(), "mallory"), 0o600); err != nil {
		t.Fatal(err)
	}
	copied := filepath.Join(t.TempDir(), "copy.key")
	if err := loaded.Create(copied); err != nil {
		t.Fatal(err)
	}
	for use, key := range map[string]*Key{
		"a new node":   must(NewRing(loaded)).current.Load().Key,
		"a key issued": must(loaded.Issue("worker")),
		"a copy":       must(Load(copied)),
	} {
		if !strings.HasSuffix(key.String(), next.String()) || !key.revoked["mallory"] {
			t.Errorf("%s has the %v, which revokes %v", use, key, key.revoked)
		}
	}
	if _, err := loaded.Issue("mallory"); err == nil {
		t.Error("a revoked name was issued")
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if got := must(NewRing(loaded)).current.Load().String(); got != storedName {
		t.Errorf("without its file, the key is %s", got)
	}
}
