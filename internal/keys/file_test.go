package keys

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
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

// A version 1 file, whose seed is the bytes 0 to 31. It must open for ever.
const (
	storedBody = "AQABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4fSRF2sPRD"
	stored     = "-----BEGIN RPCGEN CLUSTER KEY-----\n" + storedBody + "\n-----END RPCGEN CLUSTER KEY-----\n"
	storedName = "cluster key f4093b292ac13341"
	// HKDF-SHA256 of the seed, with the info "rpcgen v1 secret test".
	storedSecret = "f1f049e0098eddabf33c8dd096143e74948f671797e5ffd3f60b354f99929c62"
	version2Body = "AgABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4fEh4B/UfY"
)

func loadText(t *testing.T, text string) (*Key, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestStoredKeyOpensHoweverItWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"clean":       stored,
		"CRLF":        strings.ReplaceAll(stored, "\n", "\r\n"),
		"BOM":         "\ufeff" + stored,
		"blank lines": "\n\n" + strings.ReplaceAll(stored, "\n", "\n\n"),
		"indented":    "\t" + strings.ReplaceAll(stored, "\n", "  \n    "),
		"one line":    strings.ReplaceAll(stored, "\n", " "),
		"rewrapped":   strings.Replace(stored, storedBody, storedBody[:20]+"\n"+storedBody[20:], 1),
		"comments":    "# staging\n" + stored + "# rotate in May",
	} {
		key, err := loadText(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		secret := key.Secret("test")
		if key.String() != storedName || hex.EncodeToString(secret[:]) != storedSecret || string(key.encode()) != stored {
			t.Errorf("%s: got %v with secret %x", name, key, secret)
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{" \n", "empty"},
		{"hunter2", "not a cluster key"},
		{strings.Repeat("x", maxFileSize+1), "larger than"},
		{"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n", "type CERTIFICATE"},
		{stored + stored, "2 blocks"},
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
	if err != nil || loaded.Secret("a") != key.Secret("a") {
		t.Fatalf("loaded %v, %v; want %v", loaded, err, key)
	}
	if key.Secret("a") == key.Secret("b") || key.Secret("a") == New().Secret("a") {
		t.Error("secrets repeat across purposes or keys")
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
}

func TestSecretIsNeverShown(t *testing.T) {
	key := fromSeed([seedSize]byte(bytes.Repeat([]byte{'z'}, seedSize)))
	type holder struct {
		value   Key
		pointer *Key
		Public  Key
	}
	var out bytes.Buffer
	for _, v := range []any{key, *key, holder{*key, key, *key}} {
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
