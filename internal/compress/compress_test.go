package compress

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/sched"
)

func records(size int) (text []byte) {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	for len(text) < size {
		text = fmt.Appendf(text, `{"id":%d,"name":"user-%d","active":%t},`, random.Uint32(), random.IntN(500), random.IntN(2) == 0)
	}
	return text[:size]
}

func deflated(message []byte) []byte {
	b := buffer.Of(message)
	defer b.Release()
	if Deflate(b); b == nil {
		return nil
	}
	return bytes.Clone(b.Compressed.Data())
}

func TestMessagesComeBackAndAreSmallerThanGzips(t *testing.T) {
	for _, size := range []int{MinSize, 1000, 30_000, 1 << 20} {
		message := records(size)
		small := deflated(message)
		var zipped bytes.Buffer
		z := gzip.NewWriter(&zipped)
		_, _ = z.Write(message)
		if err := z.Close(); err != nil || len(small) >= zipped.Len() {
			t.Errorf("%d bytes became %d, and %d with gzip: %v", size, len(small), zipped.Len(), err)
		}
		if got, err := Inflate(small, size); err != nil || !bytes.Equal(got.Data(), message) {
			t.Errorf("%d bytes came back as %d: %v", size, got.Size(), err)
		}
	}
}

func TestSmallAndRandomMessagesStayAsTheyAre(t *testing.T) {
	noise := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	first := deflated(records(5000))
	for _, message := range [][]byte{nil, make([]byte, MinSize-1), noise[:1000], noise} {
		if small := deflated(message); small != nil {
			t.Errorf("%d bytes became %d", len(message), len(small))
		}
		// Simulated runs repeat only if a pooled writer forgets its past.
		if !bytes.Equal(deflated(records(5000)), first) {
			t.Errorf("a message compresses differently after one of %d bytes", len(message))
		}
	}
}

func TestCorruptData(t *testing.T) {
	good := deflated(records(5000))
	for _, c := range []struct {
		want string
		data []byte
		size int
	}{
		{"more than the declared 4999", good, 4999},
		{"more than the declared 2000", deflated(make([]byte, 1<<20)), 2000},
		{"after 5000 of the declared 5001", good, 5001},
		{"unexpected EOF", good[:len(good)/2], 5000},
		{"no proper end", []byte{0, 2, 0, 0xfd, 0xff, 'h', 'i'}, 2}, // a stored block that is not the last
		{"2 bytes follow", append(bytes.Clone(good), 0, 0), 5000},
		{"after 0 of", []byte{0xff, 0xff}, 5000},
		{"after 0 of", []byte{3, 0}, 5000},
	} {
		if _, err := Inflate(c.data, c.size); err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, io.EOF) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		if _, err := Inflate(good, 5000); err != nil {
			t.Errorf("after %q: %v", c.want, err)
		}
	}
}

func TestDeclaredSizes(t *testing.T) {
	const limit = 4 << 20
	if err := CheckSize(len(deflated(make([]byte, limit))), limit, limit); err != nil {
		t.Error(err)
	}
	for inflated, size := range map[uint64]int{limit + 1: 1 << 20, 1 << 63: 1 << 20, 100: 100, 1: 0, 1 << 20: 100} {
		if CheckSize(size, inflated, limit) == nil {
			t.Errorf("%d bytes may stand for %d", size, inflated)
		}
	}
}

func TestAQueueRunsOneJobAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			q   Queue
			ran []int
		)
		for range 2 { // it starts again after running dry
			ran = nil
			gate := make(chan struct{})
			q.Add(sched.System, func() { <-gate })
			for i := range 3 {
				q.Add(sched.System, func() { ran = append(ran, i) })
			}
			if synctest.Wait(); ran != nil {
				t.Errorf("%v overtook the first", ran)
			}
			close(gate)
			if synctest.Wait(); !slices.Equal(ran, []int{0, 1, 2}) {
				t.Errorf("ran %v", ran)
			}
		}
	})
}
