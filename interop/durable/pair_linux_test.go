package durable

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rpcgen/rpcgen/internal/check/pgserver"
)

// A database is a server that can be frozen, and made a standby.
type database struct {
	*pgserver.Server
	folder string
	frozen []int
}

func startDatabase(t *testing.T) *database {
	// With this default, a commit that waits for a standby does so because the store asks for that.
	d := &database{Server: must(pgserver.Start(t.Context(), "synchronous_commit=off"))}
	t.Cleanup(func() { d.thaw(); d.Close() })
	d.folder = query[string](d, "SHOW data_directory")[0]
	return d
}

// query returns the first column of a statement's rows.
func query[T any](d *database, sql string) []T {
	ctx := context.Background()
	conn := must(pgx.Connect(ctx, d.URL+"&synchronous_commit=on"))
	defer conn.Close(ctx)
	return must(pgx.CollectRows(must(conn.Query(ctx, sql)), pgx.RowTo[T]))
}

// until waits for a condition in SQL.
func (d *database) until(t *testing.T, condition string) {
	t.Helper()
	for began := time.Now(); !query[bool](d, "SELECT "+condition)[0]; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("it is still false that %s", condition)
		}
	}
}

// signal signals the server's main process, and then the others.
func (d *database) signal(signal syscall.Signal) (pids []int) {
	pids = query[int](d, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::integer
		UNION ALL SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()`)
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal)
	}
	return pids
}

func (d *database) freeze() { d.frozen = d.signal(syscall.SIGSTOP) }

func (d *database) thaw() {
	for _, pid := range d.frozen {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	d.frozen = nil
}

func (d *database) kill() {
	d.signal(syscall.SIGKILL)
	d.Kill()
}

func (d *database) restart(t *testing.T) {
	// It refuses to start until the last of the old processes has gone.
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := d.Restart(t.Context()); err == nil {
			return
		} else if time.Since(began) > time.Minute {
			t.Fatal(err)
		}
	}
}

// waitFor sets the standbys that commits wait for.
func (d *database) waitFor(t *testing.T, names string) {
	query[string](d, "ALTER SYSTEM SET synchronous_standby_names = '"+names+"'")
	query[bool](d, "SELECT pg_reload_conf()")
	d.until(t, "current_setting('synchronous_standby_names') = '"+names+"'")
}

// A pair is a primary and its synchronous standby.
type pair struct {
	primary, standby *database
	url              string
}

func startPair(t *testing.T) *pair {
	p := &pair{primary: startDatabase(t), standby: startDatabase(t)}
	address, second := must(url.Parse(p.primary.URL)), must(url.Parse(p.standby.URL))
	second.User = address.User
	address.Host += "," + second.Host
	p.standby.URL, p.url = second.String(), address.String()+"&target_session_attrs=read-write"
	p.replicate(t)
	return p
}

// replicate makes the standby anew from the primary.
func (p *pair) replicate(t *testing.T) {
	p.standby.thaw()
	p.standby.Kill()
	programs := query[string](p.primary, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")[0]
	if err := os.RemoveAll(p.standby.folder); err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{
		{filepath.Join(programs, "pg_basebackup"), "-d", p.primary.URL, "-D", p.standby.folder, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"},
		{"chown", "-R", "--reference", p.primary.folder, p.standby.folder},
	} {
		if out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command[0], err, out)
		}
	}
	p.standby.restart(t)
	p.primary.waitFor(t, "*")
	p.primary.until(t, "EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
	// Once this has reached the standby, so have the commits that did not wait.
	query[string](p.primary, "SELECT pg_logical_emit_message(true, '', '')::text")
}

// promote has the two change places. The new primary waits for no standby.
func (p *pair) promote(t *testing.T) {
	p.primary, p.standby = p.standby, p.primary
	if !query[bool](p.primary, "SELECT pg_promote()")[0] {
		t.Fatal("the standby was not promoted")
	}
	p.primary.waitFor(t, "")
}
