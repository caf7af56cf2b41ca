package durable_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// everything makes each kind of operation, and then waits for two signals.
func everything(m *durable.Member) fiber {
	child := durable.Register(m, "child", numbers, numbers, func(ctx context.Context, _ number) (number, error) {
		return bonuses.Receive(ctx, 0)
	})
	return durable.Register(m, "everything", numbers, numbers, func(ctx context.Context, in number) (number, error) {
		balance, err := add(ctx, m, "x", int(in))
		if _, refusal := add(ctx, m, "x", -1000); !errors.Is(refusal, testbank.ErrOverdrawn) || !durable.Changed(ctx, "new") {
			return 0, errors.New("the history has changed")
		}
		stepped, stepErr := constant(ctx, "step", 20, new(int))
		err = errors.Join(err, stepErr, durable.Sleep(ctx, time.Second), child.Start(ctx, "c", 0), bonuses.Send(ctx, child, "c", 300))
		fromChild, childErr := child.Await(ctx, "c")
		err = errors.Join(err, childErr, child.Cancel(ctx, "c"))
		first, firstErr := durable.NewSignal("go", numbers).Receive(ctx, 24*time.Hour)
		second, secondErr := bonuses.Receive(ctx, 0)
		return number(balance) + stepped + fromChild + first + second, errors.Join(err, firstErr, secondErr)
	})
}

// The file has the records of a fiber of everything, with the input 1 and the bonus 50,000, as it waited for the signal "go".
func TestRecordsOfTheFirstFormatStillWork(t *testing.T) {
	var saved []durable.Record
	data, err := os.ReadFile("testdata/format1.json")
	if err := errors.Join(err, json.Unmarshal(data, &saved)); err != nil {
		t.Fatal(err)
	}
	simulate(t, 1, func(r rig) {
		r.Client("later", func(ctx context.Context, node *rpc.Node) error {
			var changes []durable.Change
			for _, record := range saved {
				changes = append(changes, durable.Change{Key: record.Key, Action: durable.Put, Value: record.Value})
			}
			_, err := durable.StoreAt(node.Peer("store")).Commit(ctx, changes)
			m := r.join(ctx, node)
			serveAccounts(m)
			job := everything(m)
			err = errors.Join(err, durable.NewSignal("go", numbers).Send(ctx, job, "e", 4000))
			return errors.Join(err, want[number](54_321, nil)(job.Await(ctx, "e")), want(1, nil)(add(ctx, m, "x", 0)))
		})
	})
}
