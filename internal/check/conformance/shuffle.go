package conformance

import (
	"context"
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// checkShuffling tests what a model cannot say: that of the orders which it allows,
// more than one occurs. A fair back end fails once in 2^63 runs.
func (d *driver) checkShuffling(ctx context.Context) error {
	const rounds = 64
	both := []subscriber{alice, bob}
	for _, who := range both {
		if _, err := d.doSubscribe(ctx, request{who, "roomy"}); err != nil {
			return err
		}
	}
	wasFirst := map[subscriber]bool{}
	for round := 1; round <= rounds; round++ {
		var failures [2]error
		woken := loop.NewChan[subscriber](len(both))
		for i, who := range both {
			sched.Spawn(func() {
				e, err := d.handles[who].Choose(ctx)
				if failures[i] = err; err == nil {
					e.Ack()
				}
				woken.TrySend(who)
			})
		}
		loop.Yield()
		if err := d.doPublish(ctx, numbered(plain, round)); err != nil {
			return err
		}
		for place := range both {
			who, err := woken.Recv(ctx)
			if err != nil {
				return err
			}
			if place == 0 {
				wasFirst[who] = true
			}
		}
		if err := errors.Join(failures[0], failures[1], d.flush(ctx)); err != nil || len(wasFirst) == len(both) {
			return err
		}
	}
	return fmt.Errorf("the order of notification is not random: it was the same %d times", rounds)
}
