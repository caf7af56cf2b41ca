package pattern

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/yuin/gopher-lua/pm"
)

func TestAgreesWithGopherLua(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	piece := func() string {
		return pick("a", "b", ".", "%d", "%S", "%p", "%.", "[ab]", "[^a]", "[0-9a]", "[%s.]") + pick("", "", "*", "+", "-", "?")
	}
	for range 20_000 {
		text := pick("", "", "^") + piece() + "(" + piece() + pick("", "%b()", piece()) + ")" + pick("", "%1", piece()) + pick("", "", "$")
		subject := ""
		for range random.IntN(10) {
			subject += pick("a", "a", "b", "1", " ", ".", "(", ")")
		}

		var want []Span
		matches, err := pm.Find(text, []byte(subject), 0, 1)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range matches {
			want = []Span{{m.Capture(0), m.Capture(1)}, {m.Capture(2), m.Capture(3)}}
		}
		p, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := p.Find(t.Context(), subject, 0); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got %v, %v; want %v", text, subject, got, err, want)
		}
	}
}
