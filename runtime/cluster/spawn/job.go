package spawn

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	maxCount     = 4096
	defaultGrace = 5 * time.Second
	maxGrace     = 5 * time.Minute
	daemonName   = "rpcd"
)

// A Job is some processes of one program.
type Job struct {
	// Program is a name that the daemons list or, on this machine, what
	// os/exec.Command takes.
	Program string
	// Args reach the program as they are, through no shell.
	Args []string
	// Env holds settings of the form NAME=value. A daemon takes only the names that it lists.
	Env []string
	// Count is the number of processes, at most 4,096. The default is one for each machine.
	Count int

	// Daemons are the addresses of the machines, which take the processes in turn.
	// With none, the processes run on this machine. A daemon is handed the
	// processes' key, so it must prove its identity: "rpcd", unless the address
	// names another, as in "rpcd-7@10.0.0.7:7100".
	Daemons []string
	// Node calls the daemons. It need not share a key with the application.
	Node *rpc.Node
	// Host is the IP address that processes on this machine listen at. The default is
	// loopback or, in a shared application that has processes at other addresses, the
	// address from which this machine reaches those.
	Host string

	// Restarts is how many times in a row a process that fails is started again, with
	// the same name and index and on the same machine. One that has run for a minute
	// gets them all back. The package's documentation says what a failure is.
	Restarts int
	// Backoff is the wait before the first restart, by default a second. It doubles
	// with each further one in a row, though not past 30 seconds.
	Backoff time.Duration

	// Key, if set, takes the place of the application's. Use one that was issued from it.
	Key *rpc.Key
	// Grace is the time from asking a process to end to killing it. The default
	// is 5 seconds, and the most 5 minutes.
	Grace time.Duration
	// Output gets what the processes print. An application makes one such call at
	// a time, on a goroutine, and while it lasts the processes wait: so it may
	// stop them, but not wait for them. The default copies lines to this process's
	// own output and error, behind their names.
	Output func(Line)
}

// A machine is where a process runs.
type machine struct {
	run  func(context.Context, protocol.Launch, orderStream) eventStream
	host string // at which its processes are reached

	daemon *protocol.DaemonClient // nil for this machine
	addr   string                 // the daemon's
}

// daemons returns the job's machines, unless it runs on this one.
func (j *Job) daemons() ([]machine, error) {
	if len(j.Daemons) == 0 {
		return nil, nil
	}
	if j.Node == nil {
		return nil, errors.New("a job with Daemons needs a Node to call them")
	}
	var machines []machine
	for _, addr := range j.Daemons {
		identity, hostPort := daemonName, addr
		if at := strings.LastIndexByte(addr, '@'); at >= 0 {
			identity, hostPort = addr[:at], addr[at+1:]
		}
		host, _, err := net.SplitHostPort(hostPort)
		if err != nil || host == "" || identity == "" {
			return nil, rpc.Errorf(rpc.InvalidArgument, "%q is not a daemon's address: want host:port or identity@host:port", addr)
		}
		daemon := protocol.NewDaemonClient(j.Node.Peer(identity + "@" + hostPort))
		machines = append(machines, machine{daemon.Run, host, daemon, hostPort})
	}
	return machines, nil
}

func (j *Job) check() error {
	switch {
	case j.Program == "":
		return rpc.Errorf(rpc.InvalidArgument, "the job has no Program")
	case j.Count < 0 || j.Count > maxCount:
		return rpc.Errorf(rpc.InvalidArgument, "a job has from 1 to %d processes, not %d", maxCount, j.Count)
	case j.Restarts < 0:
		return rpc.Errorf(rpc.InvalidArgument, "a process cannot be restarted %d times", j.Restarts)
	case j.Backoff < 0:
		return rpc.Errorf(rpc.InvalidArgument, "the back-off %v is negative", j.Backoff)
	case j.Host != "" && len(j.Daemons) > 0:
		return rpc.Errorf(rpc.InvalidArgument, "the processes of a daemon listen where it does, so they cannot be given an address")
	case j.Host != "" && (net.ParseIP(j.Host) == nil || net.ParseIP(j.Host).IsUnspecified()):
		return rpc.Errorf(rpc.InvalidArgument, "processes listen at one IP address of this machine, with no port, and not at %q", j.Host)
	}
	return checkSettings(j.Env, j.Grace)
}

// checkSettings quotes no setting, because values may be secret.
func checkSettings(env []string, grace time.Duration) error {
	if grace < 0 || grace > maxGrace {
		return rpc.Errorf(rpc.InvalidArgument, "the grace period can be up to %v, not %v", maxGrace, grace)
	}
	for i, setting := range env {
		if strings.IndexByte(setting, '=') < 1 || strings.ContainsRune(setting, 0) {
			return rpc.Errorf(rpc.InvalidArgument, "environment setting %d is not of the form NAME=value", i+1)
		}
	}
	return nil
}
