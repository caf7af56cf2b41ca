package main

import (
	"context"
	"encoding/binary"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// serveGRPC commits each call with one statement, which pgx prepares. A request is a key's number and its note.
func serveGRPC(j rig.Job) string {
	emptyDatabase()
	ctx, pool := context.Background(), connect(j.Entry)
	rig.Must(pool.Exec(ctx, "CREATE TABLE counters (key integer PRIMARY KEY, total bigint NOT NULL, note bytea) WITH (fillfactor = 50)"))
	rig.Must(pool.Exec(ctx, "INSERT INTO counters SELECT generate_series(0, $1 - 1), 0", keys))
	return echo.StartGRPC(j, j.Entry.Has(rig.Tuned), echo.UnaryService(func(ctx context.Context, p *echo.Payload) (*echo.Payload, error) {
		var total uint64
		key, note := binary.BigEndian.Uint32(p.Value), p.Value[4:]
		// pgx would otherwise watch each call's context.
		err := pool.QueryRow(context.WithoutCancel(ctx), "UPDATE counters SET total = total + 1, note = $2 WHERE key = $1 RETURNING total", key, note).Scan(&total)
		return &echo.Payload{Value: binary.BigEndian.AppendUint64(nil, total)}, err
	}))
}

func dialGRPC(j rig.Job) writeFunc {
	call := echo.DialGRPC(j)
	return func(ctx context.Context, key int, note []byte) (int64, error) {
		reply, err := call(ctx, append(binary.BigEndian.AppendUint32(nil, uint32(key)), note...))
		if err != nil {
			return 0, err
		}
		return int64(binary.BigEndian.Uint64(reply)), nil
	}
}
