package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// startDBOS starts workflows directly, which is faster than through a queue. Their results then need no polling.
func startDBOS(j rig.Job, count func()) workflowFunc {
	emptyDatabase()
	app := rig.Must(dbos.NewContext(context.Background(), dbos.Config{
		AppName:        "bench",
		SystemDBPool:   connect(j.Entry),
		DatabaseSchema: schema,
		Logger:         slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}))
	climb := func(ctx dbos.Context, n int64) (_ int64, err error) {
		for i := 0; i < stepsEach && err == nil; i++ {
			n, err = dbos.RunAsStep(ctx, func(context.Context) (int64, error) {
				count()
				return n + 1, nil
			}, dbos.WithStepName("add"))
		}
		return n, err
	}
	dbos.RegisterWorkflow(app, climb)
	rig.Check(dbos.Launch(app))
	return func(id string, input int64) (int64, error) {
		handle, err := dbos.RunWorkflow(app, climb, input, dbos.WithWorkflowID(id))
		if err != nil {
			return 0, err
		}
		return handle.GetResult()
	}
}
