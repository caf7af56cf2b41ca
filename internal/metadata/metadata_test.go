package metadata

import (
	"fmt"
	"testing"
)

func want(t *testing.T, got map[string][]string, printed string) {
	t.Helper()
	if fmt.Sprint(got) != printed {
		t.Errorf("got %v, want %s", got, printed)
	}
}

func TestDerivedContextsDoNotShareTheirPairs(t *testing.T) {
	parent := With(t.Context(), "User", "a")
	left, right := With(parent, "user", "b"), With(parent, "zone", "c")
	want(t, Decode(Of(parent).Request), "map[user:[a]]")
	want(t, Decode(Of(left).Request), "map[user:[a b]]")
	want(t, Decode(Of(right).Request), "map[user:[a] zone:[c]]")
}

func TestReplaceLeavesOneValue(t *testing.T) {
	b := Append(Append(Append(nil, "trace", "1"), "user", "a"), "trace", "2")
	want(t, Decode(Replace(b, "trace", "3")), "map[trace:[3] user:[a]]")
	want(t, Decode(b), "map[trace:[1 2] user:[a]]")
}

func TestCollectorsNestAndTellAHeaderFromATrailer(t *testing.T) {
	ctx, outer := Collect(t.Context())
	_, inner := Collect(ctx)
	inner.Add(Append(EndHeader(Append(nil, "first", "1")), "last", "2"))
	header, trailer := Split(inner.encoded)
	want(t, header, "map[first:[1]]")
	want(t, trailer, "map[last:[2]]")
	want(t, outer.All(), "map[first:[1] last:[2]]")
}
