package keys

import (
	"bytes"
	"crypto/x509"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A watcher notes what Watch asks of a node's connections, and what it logs.
type watcher struct {
	*testing.T
	ring *Ring
	path string

	mu    sync.Mutex
	asked []string
	log   bytes.Buffer
}

func watching(t *testing.T, key *Key, test func(*watcher)) {
	synctest.Test(t, func(t *testing.T) {
		w := &watcher{T: t, path: writeFile(t, string(key.encode()))}
		w.ring = must(NewRing(must(Load(w.path))))
		go w.ring.Watch(t.Context(), slog.New(slog.NewTextHandler(&w.log, nil)), w)
		time.Sleep(pollPeriod / 2)
		w.after(time.Minute)
		test(w)
	})
}

func (w *watcher) Renew()    { w.note("Renew") }
func (w *watcher) Reverify() { w.note("Reverify") }

func (w *watcher) note(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked = append(w.asked, what)
}

func (w *watcher) write(text []byte) {
	if err := os.WriteFile(w.path, text, 0o600); err != nil {
		w.Fatal(err)
	}
}

func (w *watcher) after(d time.Duration, want ...string) {
	w.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.asked, want) {
		w.Fatalf("asked %v, want %v", w.asked, want)
	}
	w.asked = nil
}

func (w *watcher) admits(peer *Key, want bool) {
	w.Helper()
	if _, _, err := w.ring.Identify([]*x509.Certificate{shown(peer).Leaf}); (err == nil) != want {
		w.Fatalf("%v: %v", peer, err)
	}
}

func TestARemovedKeyGetsItsGraceAndNoMore(t *testing.T) {
	old, next := New(), New()
	watching(t, old, func(w *watcher) {
		w.write(next.encode())
		w.after(2*pollPeriod, "Renew")
		w.admits(old, false)
		w.admits(next, true)
		w.after(rotationGrace - pollPeriod)
		w.after(pollPeriod, "Reverify")
		w.after(time.Hour)
	})
}

func TestARevocationGetsNoGraceAndSurvivesARewrite(t *testing.T) {
	key := New()
	worker := must(key.Issue("worker"))
	watching(t, key, func(w *watcher) {
		whole := appendRevocation(key.encode(), "worker")
		w.write(whole)
		w.after(2*pollPeriod, "Reverify")
		w.write(key.encode()) // a copy that is under way
		w.after(pollPeriod)
		w.admits(worker, false)
		w.write(whole)
		w.after(5 * pollPeriod)
		w.admits(worker, false)
	})
}

func TestADamagedOrMissingFileKeepsTheKeyAndIsReportedOnce(t *testing.T) {
	key := New()
	watching(t, key, func(w *watcher) {
		w.write(key.encode()[:80])
		w.after(time.Minute)
		if err := os.Remove(w.path); err != nil {
			t.Fatal(err)
		}
		w.after(time.Minute)
		w.admits(key, true)
		if log := w.log.String(); strings.Count(log, "cannot read the key file") != 2 || !strings.Contains(log, "cut short") {
			t.Errorf("logged:\n%s", log)
		}
	})
}
