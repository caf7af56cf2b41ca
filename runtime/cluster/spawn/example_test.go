package spawn_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func ExampleApplication() {
	ctx := context.Background()
	app := spawn.NewApplication("tools", rpc.NewKey())
	defer app.Close()

	processes, err := app.Start(ctx, spawn.Job{Program: "go", Args: []string{"env", "GOPROXY"}, Env: []string{"GOPROXY=off"}, Count: 2})
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range processes {
		if err := p.Wait(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Unordered output:
	// go.0 | off
	// go.1 | off
}

// This is a spawned program, such as one for `rpcd run -n 4`.
func ExampleSelf() {
	ctx := context.Background()
	self, err := spawn.Self()
	if err != nil {
		log.Fatal(err)
	}
	// Register services on self.Node here.
	app, err := self.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := app.Await(ctx, self.Count); err != nil {
		log.Fatal(err)
	}
	fmt.Println(self.Name, "sees", app.Members())
}
