// Command ticker is a group to inspect and patch while it runs. Each member counts
// ticks, and lets an operator read the count and change the step from Lua:
//
//	go run ./cmd/rpcd run -n 3 --console ./examples/ticker
//	all> ticks()
//	all> setStep(1000)
//	all> rpc.call(members()[1], "Interpreter/Run", {chunk = "return ticks()"})
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

func main() {
	log.SetFlags(0)
	log.Fatal(run(context.Background()))
}

func run(ctx context.Context) error {
	self, err := spawn.Self()
	if err != nil {
		return err
	}
	app, err := self.Join(ctx)
	if err != nil {
		return err
	}

	// Chunks and the fiber below share the loop, so these need no lock.
	ticks, step := 0, 1
	_, err = lua.Register(self.Node, lua.Config{
		Allow:   []string{"console", ""}, // the operator, and the members themselves
		Members: app.All(),
		Functions: map[string]any{
			"name":  func() string { return self.Name },
			"ticks": func() int { return ticks },
			"setStep": func(n int) {
				step = n
				fmt.Println("the step is now", n)
			},
		},
	})
	if err != nil {
		return err
	}
	fmt.Println("ticking at", app.Self().Addr)
	return self.Node.Do(ctx, func(ctx context.Context) error {
		for ; loop.Sleep(ctx, time.Second) == nil; ticks += step {
		}
		return ctx.Err()
	})
}
