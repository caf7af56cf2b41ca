package spawn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Policy says what a daemon does, and for whom.
type Policy struct {
	// Allow lists the identities that may start processes.
	Allow []string
	// Programs maps the names that callers ask for to executables. Callers choose
	// the arguments, so listing a shell or an interpreter lets them run anything.
	Programs map[string]string
	// Env names the environment variables that callers may set.
	Env []string
	// MaxProcesses is how many run at once, for all callers. The default is 256.
	MaxProcesses int
	// Host is the IP address that processes listen at. The default is all of the machine's.
	Host string
	// Log gets each start, exit and refusal of an allowed caller, without arguments or environments.
	// The default is the node's logger.
	Log *slog.Logger
}

// inherited is all that processes get of the daemon's environment, which may hold secrets.
var inherited = []string{
	"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR",
	"SYSTEMROOT", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP",
}

// Serve makes node a daemon, as `rpcd serve` does. Processes get their key from
// their owner, never from the node. They run as this process's user and in its
// folder, and rpc.Node.Shutdown stops them.
func Serve(node *rpc.Node, policy Policy) (*rpc.Export, error) {
	switch {
	case len(policy.Allow) == 0:
		return nil, errors.New("the daemon allows nobody: list the identities that may start processes")
	case len(policy.Programs) == 0:
		return nil, errors.New("the daemon has no programs: list those that it may run")
	case policy.MaxProcesses < 0:
		return nil, fmt.Errorf("the daemon cannot run %d processes", policy.MaxProcesses)
	}
	d := &daemon{
		programs: map[string]string{},
		settable: slices.Clone(policy.Env),
		host:     policy.Host,
		slots:    make(chan struct{}, cmp.Or(policy.MaxProcesses, 256)),
		log:      cmp.Or(policy.Log, node.Logger()),
	}
	for name, program := range policy.Programs {
		path, err := exec.LookPath(program)
		if err == nil {
			d.programs[name], err = filepath.Abs(path)
		}
		if err != nil {
			return nil, fmt.Errorf("the program %q: %w", name, err)
		}
	}
	for _, name := range policy.Env {
		if name == "" || strings.Contains(name, "=") {
			return nil, errors.New("list only the names of the variables that callers may set, without values")
		}
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			d.env = append(d.env, name+"="+value)
		}
	}
	return protocol.RegisterDaemon(node, d, rpc.Parallel, rpc.Allow(policy.Allow...)), nil
}

type daemon struct {
	registry
	programs      map[string]string
	env, settable []string
	host          string
	slots         chan struct{} // holds one item for each running process
	log           *slog.Logger
}

func (d *daemon) Run(ctx context.Context, launch protocol.Launch, orders orderStream) eventStream {
	return asStream(ctx, func(ctx context.Context, report func(protocol.Event)) error {
		log := d.log.With("caller", rpc.Caller(ctx).Identity(), "program", fmt.Sprintf("%.100s", launch.Program))
		err := d.run(ctx, log, launch, orders, report)
		if err != nil {
			log.Warn("rpcd: failed", "error", err)
		}
		return err
	})
}

func (d *daemon) run(ctx context.Context, log *slog.Logger, launch protocol.Launch, orders orderStream, report func(protocol.Event)) error {
	cmd, err := d.command(launch)
	if err != nil {
		return err
	}
	select {
	case d.slots <- struct{}{}:
	default:
		return rpc.Errorf(rpc.ResourceExhausted, "the daemon already runs its limit of %d processes", cap(d.slots))
	}
	release := sync.OnceFunc(func() { <-d.slots })
	defer release()

	ctx, stop := rpc.UntilDraining(ctx)
	defer stop()
	var cutShort error
	err = supervise(ctx, cmd, d.host, launch, orders, func(e protocol.Event) {
		switch {
		case e.PID != 0:
			log = log.With("pid", e.PID)
			log.Info("rpcd: started")
		case e.Exit != nil:
			release() // before the owner hears, and asks for another
			log.Info("rpcd: exited", "code", e.Exit.Code)
			// A process that was told to stop has not finished its work, even if its exit code is zero.
			if ctx.Err() != nil {
				cutShort = rpc.Errorf(rpc.Unavailable, "the daemon stopped the process, because it is shutting down or the caller has gone")
				return
			}
		}
		report(e)
	})
	return cmp.Or(err, cutShort)
}

func (d *daemon) command(launch protocol.Launch) (*exec.Cmd, error) {
	path, listed := d.programs[launch.Program]
	if !listed {
		return nil, rpc.Errorf(rpc.NotFound, "the daemon has no program %.100q, only %q", launch.Program, slices.Sorted(maps.Keys(d.programs)))
	}
	if err := checkSettings(launch.Env, launch.Grace); err != nil {
		return nil, err
	}
	for _, setting := range launch.Env {
		if name, _, _ := strings.Cut(setting, "="); !slices.Contains(d.settable, name) {
			return nil, rpc.Errorf(rpc.PermissionDenied, "the daemon does not let callers set %.100q", name)
		}
	}
	cmd := exec.Command(path, launch.Args...)
	cmd.Env = slices.Concat(d.env, launch.Env)
	return cmd, nil
}
