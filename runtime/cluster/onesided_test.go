package cluster_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

type warnings struct{ strings.Builder }

func (w *warnings) option() rpc.NodeOption { return rpc.Logger(slog.New(slog.NewTextHandler(w, nil))) }

func (w *warnings) oneSided() int { return strings.Count(w.String(), "do not see it") }

func TestAOneSidedViewIsReportedOnceForEachTime(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var old, newcomer warnings
		list := []string{"a", "c"}
		source := sourceFunc(func() []string { return list })
		a, c := boot(w, "a", source, old.option()), boot(w, "c", abc, old.option())
		b := boot(w, "b", abc, newcomer.option())
		settle(w, "a b c", b, c)
		w.Sleep(35 * time.Second)
		expect(w, newcomer.oneSided(), "0")
		w.Sleep(15 * time.Second)
		expect(w, strings.Contains(newcomer.String(), "address=b members=a "), "true")
		w.Sleep(2 * time.Minute)
		expect(w, newcomer.oneSided(), "1")

		list = []string{"a", "b", "c"}
		settle(w, "a b c", a)
		w.Sleep(time.Minute)
		expect(w, newcomer.oneSided(), "1")
		list = []string{"a", "c"}
		w.Sleep(time.Minute)
		expect(w, newcomer.oneSided(), "2")
		expect(w, old.oneSided(), "0")
	}, sim.Seeds(3))
}

func TestOrdinaryChangesAreNotReportedAsOneSided(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var log warnings
		began := time.Now()
		cached := sourceFunc(func() []string {
			if time.Since(began) < 32*time.Second {
				return []string{"a", "b"}
			}
			return []string{"a", "b", "c"}
		})
		a, b, c := boot(w, "a", cached, log.option()), boot(w, "b", abc, log.option()), boot(w, "c", abc, log.option())
		settle(w, "a b c", a, b, c)
		for _, p := range []*process{a, b, c} {
			p.Restart()
			w.Sleep(20 * time.Second)
		}
		for _, length := range []time.Duration{3, 8, 12, 20, 90, 8, 12} {
			w.Partition(c.Node)
			w.Sleep(length * time.Second)
			w.Heal()
			w.Sleep(10 * time.Second)
		}
		c.do(c.app.Leave)
		w.Sleep(time.Minute)
		expect(w, log.oneSided(), "0")
	}, sim.Seeds(3))
}
