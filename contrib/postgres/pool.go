package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// patience is how long a server may be silent before it is taken for dead.
const patience = 3 * time.Second

// unconfirmed marks a connection whose server has stopped waiting for its standby. PostgreSQL then reports success, with only a warning.
const unconfirmed = "rpcgen.unconfirmed"

// A pool has connections to whichever of the hosts is the primary.
type pool struct{ *pgxpool.Pool }

func newPool(ctx context.Context, original *pgxpool.Config) (pool, error) {
	config := original.Copy()
	// A ping to a frozen server would keep its place in the pool, and run knows better what to do.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	own, given := config.ConnConfig, original.ConnConfig.Copy()
	own.ConnectTimeout = cmp.Or(given.ConnectTimeout, patience)
	own.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" {
			conn.CustomData()[unconfirmed] = true
		}
		if given.OnNotice != nil {
			given.OnNotice(conn, notice)
		}
	}
	// A primary that has been replaced still says that it is one, but no standby confirms that.
	own.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		validate := given.ValidateConnect
		if validate == nil {
			validate = pgconn.ValidateConnectTargetSessionAttrsReadWrite
		}
		if err := validate(ctx, conn); err != nil {
			return err
		}
		return conn.Exec(ctx, `DO $$ BEGIN IF to_regproc('rpcgen_confirm') IS NOT NULL THEN PERFORM rpcgen_confirm(); END IF; END $$`).Close()
	}
	p, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return pool{}, rpc.Errorf(rpc.InvalidArgument, "postgres: %w", err)
	}
	return pool{p}, nil
}

// run makes a round trip off the loop, and gives its error a code.
func (p pool) run(ctx context.Context, roundTrip func(*pgx.Conn) error) error {
	err := loop.Blocking(func() error { return p.use(ctx, roundTrip) })
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return rpc.Errorf(rpc.CodeOf(ctx.Err()), "postgres: %w", err)
	}
	code := rpc.Unavailable
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && needsAnOperator(refusal.Code) {
		code = rpc.FailedPrecondition
	}
	return rpc.Errorf(code, "postgres: %w", err)
}

func (p pool) use(ctx context.Context, roundTrip func(*pgx.Conn) error) error {
	held, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer held.Release()
	conn, began := held.Conn(), time.Now()
	if err = roundTrip(conn); err == nil && conn.PgConn().CustomData()[unconfirmed] != nil {
		err = errors.New("the server's wait for its synchronous standby was cancelled")
	}
	if err == nil {
		return nil
	}
	// The pool would keep its place for 15 s, while it waited for a frozen server to hang up.
	_ = held.Hijack().Close(ctx)
	// Unless the caller was in a hurry, the other connections are to the wrong server too.
	if ctx.Err() == nil || time.Since(began) > patience {
		p.Reset()
	}
	return err
}

// needsAnOperator reports whether an SQLSTATE is about a login, a database, a schema, a privilege or the stored format.
func needsAnOperator(state string) bool {
	for _, class := range []string{"28", "3D", "3F", "42", "55000"} {
		if strings.HasPrefix(state, class) {
			return true
		}
	}
	return false
}
