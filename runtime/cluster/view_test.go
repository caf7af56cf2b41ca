package cluster

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/cluster/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// viewOf numbers its members from 1.
func viewOf(names ...string) *view {
	var members []*member
	for i, name := range names {
		members = append(members, &member{
			Member: rpc.Member{Addr: name, Incarnation: uint64(i + 1)},
			card:   protocol.Card{Name: name, Joins: 1},
		})
	}
	return newView(members)
}

var five = []string{"10.0.0.1:7000", "10.0.0.2:7000", "10.0.0.3:7000", "10.0.0.4:7000", "10.0.0.5:7000"}

// Releases run side by side, so these values can never change.
func TestOwnersAndDigestsArePinned(t *testing.T) {
	v := viewOf(five...)
	got := fmt.Sprintf("%d%d", v.owner("").Incarnation, v.owner("é").Incarnation)
	for i := range 30 {
		got += fmt.Sprint(v.owner(fmt.Sprint("key", i)).Incarnation)
	}
	if want := "13255511533442313125443512534532"; got != want {
		t.Errorf("the owners are %s, want %s", got, want)
	}
	if want := uint64(0x5fd322ef3f7fa185); v.digest != want {
		t.Errorf("the digest is %#x, want %#x", v.digest, want)
	}
}

func TestKeysSpreadEvenlyAndMoveLittle(t *testing.T) {
	const keys = 20000
	reversed := slices.Clone(five)
	slices.Reverse(reversed)
	all, fewer, restarted := viewOf(five...), viewOf(five[1:]...), viewOf(reversed...)
	namesakes := viewOf(slices.Repeat([]string{"localhost:7000"}, 5)...)
	var shares [2][5]int
	for i := range keys {
		key := fmt.Sprint(i)
		owner := all.owner(key)
		if owner.Addr != five[0] && fewer.owner(key).Addr != owner.Addr || restarted.owner(key).Addr != owner.Addr {
			t.Fatalf("the key %s moved from %s", key, owner.Addr)
		}
		shares[0][owner.Incarnation-1]++
		shares[1][namesakes.owner(key).Incarnation-1]++
	}
	for _, s := range shares {
		if slices.Min(s[:]) < keys/5*95/100 {
			t.Errorf("the shares are %v", s)
		}
	}
	if owner := viewOf().owner("k"); owner != (rpc.Member{}) {
		t.Errorf("with no members, the owner is %v", owner)
	}
}

func TestAClockNeverGoesBack(t *testing.T) {
	var (
		c  Clock
		wg sync.WaitGroup
	)
	for range 4 {
		wg.Go(func() {
			for i, last := uint64(0), uint64(0); i < 10000; i++ {
				c.Observe(7 * i)
				now := c.Tick()
				if now <= max(last, 7*i) {
					t.Errorf("%d follows %d and %d", now, last, 7*i)
					return
				}
				last = now
			}
		})
	}
	wg.Wait()
}

func TestOwnersAreThoseWhoWouldFollowEachOther(t *testing.T) {
	all := viewOf(five...)
	for i := range 200 {
		key := fmt.Sprint(i)
		var want []rpc.Member
		for v := all; len(v.members) > 0; v = v.after(v.owner(key).Incarnation) {
			want = append(want, v.owner(key))
		}
		for _, n := range []int{math.MinInt, -1, 0, 1, 2, 4, 5, 6, math.MaxInt} {
			if got := all.owners(key, n); !slices.Equal(got, want[:max(min(n, 5), 0)]) {
				t.Fatalf("%d owners of %s are %v, and the order is %v", n, key, got, want)
			}
		}
	}
	if got := viewOf("a").after(1).owners("key", 1); got != nil {
		t.Errorf("the last member is followed by %v", got)
	}
}

func TestANamesakeForeseesTheOthersView(t *testing.T) {
	got, want := viewOf("a", "b", "localhost", "localhost").after(4), viewOf("a", "b", "localhost")
	if !slices.Equal(got.seeds, want.seeds) {
		t.Errorf("the seeds are %x, want %x", got.seeds, want.seeds)
	}
}
