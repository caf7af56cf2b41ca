package embedded

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

func TestAForgottenClientRejoinsUnlessItWasIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, welcome := membership{lastLife: new(atomic.Uint64)}, protocol.Welcome{Stay: 1, IdleTime: 1e9}
		m.renew(welcome)
		m.answered(&batch{steps: []*step{{}}}, protocol.Receipt{Member: true})
		welcome.Stay++
		if got := m.renew(welcome); got != (renewal{forgotten: true, rejoin: true}) {
			t.Errorf("an active client got %+v", got)
		}
		time.Sleep(time.Second)
		m.answered(new(batch), protocol.Receipt{Member: true})
		got := m.renew(protocol.Welcome{Stay: 3, Keep: true, Life: 7})
		if got != (renewal{forgotten: true, restarted: true, otherSemantics: true, idle: true}) || m.hello(1, nil).LastLife != 7 {
			t.Errorf("an idle client got %+v, and says %+v", got, m.hello(1, nil))
		}
	})
}
