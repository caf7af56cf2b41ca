package grpcbridge

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

// The pipe stays open, so a wait for an item that never comes is a deadlock.
func TestForecastJoinsOnlyItemsThatHaveArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f forecast
		r, w := io.Pipe()
		defer r.Close()
		go func() {
			for _, batch := range [][]string{{"a", "", "bc"}, {""}, {"longer than the frame", "d"}} {
				for i, item := range batch {
					f.announce([]byte(item), i < len(batch)-1)
					_, _ = io.WriteString(w, "-----") // a failure shows in what is read
					_, _ = io.WriteString(w, item)
				}
			}
		}()
		var frames []string
		for read := 0; read < 55; {
			frame := make([]byte, 20)
			n, err := f.gather(r, frame)
			if read += n; err != nil {
				t.Fatal(err)
			} else if n > 0 {
				frames = append(frames, string(frame[:n]))
			}
		}
		if got := strings.Join(frames, ""); got != "-----a----------bc----------longer than the frame-----d" || len(frames) > 4 {
			t.Errorf("got the frames %q", frames)
		}
	})
}
